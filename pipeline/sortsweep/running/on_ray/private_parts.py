"""Every private name of Ray that sortsweep uses. Ray 2.61 has no public way to do these things.

A release of Ray may move any of them. A test then fails, and a user gets the slower path that
each name's comment describes.
"""

import pkgutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest import mock

# Starts the dashboard's process, which asks the cloud metadata addresses where it is, even with
# the dashboard and the usage statistics off. If the name is gone, no local Ray is started, and
# the trials run as with --local.
START_DASHBOARD = "ray._private.node:Node.start_api_server"

# Starts the autoscaler's monitor, which has nothing to do on one machine. If the name is gone,
# Ray takes longer to start.
START_MONITOR = "ray._private.node:Node.start_monitor"

# Raises, and so ends the experiment, when Ray has killed a worker to free memory. If the name is
# gone, `tuner` starts Tune again, and every running trial goes back to its checkpoint.
TASK_FAILED = "ray.air.execution._internal.actor_manager:RayActorManager._actor_task_failed"

# The attribute of Tune's controller that holds idle workers. Tune ends them at each pause of a
# search, and a new one takes seconds to import torch. If the name is gone, searches pay for that.
IDLE_WORKERS = "_actor_cache"


def find(name: str) -> Any:
    """The object of that name, or None."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return None


def can_skip_dashboard() -> bool:
    return find(START_DASHBOARD) is not None


@contextmanager
def without_dashboard_or_monitor() -> Iterator[None]:
    """Put it around `ray.init`. It raises if the dashboard cannot be skipped."""
    with ExitStack() as stack:
        stack.enter_context(mock.patch(START_DASHBOARD.replace(":", "."), return_value=None))
        if find(START_MONITOR):
            stack.enter_context(mock.patch(START_MONITOR.replace(":", "."), return_value=None))
        yield


@contextmanager
def memory_kills_as_lost_workers() -> Iterator[None]:
    """Put it around `Tuner.fit`, so that such a kill is an error of one trial."""
    from ray.exceptions import OutOfMemoryError, RayActorError

    task_failed = find(TASK_FAILED)

    def translated(value: Any) -> Any:
        return RayActorError(error_msg=str(value)) if isinstance(value, OutOfMemoryError) else value

    def replacement(*values: Any, **named: Any) -> Any:
        return task_failed(*map(translated, values), **{k: translated(v) for k, v in named.items()})

    with ExitStack() as stack:
        if task_failed:
            stack.enter_context(mock.patch(TASK_FAILED.replace(":", "."), replacement))
        yield


def keep_idle_workers(tune_controller: Any, shape: Any, count: int) -> bool:
    """Have Tune keep `count` idle workers of that shape. Returns whether it could be told."""
    try:
        getattr(tune_controller, IDLE_WORKERS).increase_max(shape, count)
    except (AttributeError, TypeError):
        return False
    return True
