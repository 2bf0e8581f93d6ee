"""The sweep pipeline of the differentiable sorters in `sortcore`."""

from sortsweep import privacy
from sortsweep.errors import UserError
from sortsweep.planning.listing import load_runs
from sortsweep.trained.loading import load_scorer

privacy.keep_tools_local()

__all__ = ["UserError", "load_runs", "load_scorer"]
