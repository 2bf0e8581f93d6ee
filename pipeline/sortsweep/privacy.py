"""Stop Ray and MLflow from contacting other hosts."""

import os

# Both read these when they are imported, so the package sets them first of all.
_SILENCED = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}


def keep_tools_local() -> None:
    os.environ.update(_SILENCED)
