"""The variables that Ray reads when it is imported, which a plug-in may do before we do."""

import os
import sys

# At 0 it keeps Ray from listening on, or looking up, any interface but loopback.
_MULTI_NODE = "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"
_DRIVER = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would look like success
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the records are what resumes a sweep
}


def prepare_for_ray(*, joins_cluster: bool) -> None:
    """Call it before any plug-in is loaded."""
    os.environ.update(_DRIVER)
    if not joins_cluster and "ray" not in sys.modules:
        os.environ[_MULTI_NODE] = "0"


def stays_on_loopback() -> bool:
    return os.environ.get(_MULTI_NODE) == "0"
