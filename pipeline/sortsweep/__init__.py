"""The sweep pipeline of the differentiable sorters in `sortcore`."""

import os
from pathlib import Path

from sortsweep.calls.python import plan, run
from sortsweep.errors import UserError
from sortsweep.planning.listing import load_curves, load_runs
from sortsweep.scoring import load_scorer

# These stop Ray and MLflow from contacting other hosts. Both read them when they are imported.
os.environ.update(RAY_USAGE_STATS_ENABLED="0", MLFLOW_DISABLE_TELEMETRY="true")

__all__ = ["UserError", "load_curves", "load_runs", "load_scorer", "plan", "run"]


def _load_pyfunc(folder: str) -> object:
    """`mlflow.pyfunc.load_model` calls this. Users' models name it, so it has to stay here."""
    from sortsweep.trained.exported import ExportedModel

    return ExportedModel(Path(folder))
