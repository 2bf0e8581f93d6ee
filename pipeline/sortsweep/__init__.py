"""The sweep pipeline of the differentiable sorters in `sortcore`."""

from pathlib import Path

from sortsweep import privacy
from sortsweep.errors import UserError
from sortsweep.planning.listing import load_runs
from sortsweep.scoring import load_scorer

privacy.keep_tools_local()

__all__ = ["UserError", "load_runs", "load_scorer"]


def _load_pyfunc(folder: str) -> object:
    """`mlflow.pyfunc.load_model` calls this. Users' models name it, so it has to stay here."""
    from sortsweep.trained.exported import ExportedModel

    return ExportedModel(Path(folder))
