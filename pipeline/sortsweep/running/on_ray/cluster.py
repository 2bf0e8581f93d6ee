"""Start a Ray on loopback for one command, or join the user's cluster."""

import logging
import os
import shlex
import signal
import socket
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

from sortsweep.errors import UserError
from sortsweep.running.allocator import KEEP_FREED_MEMORY
from sortsweep.studies.project import Resources

_DRIVER_ENVIRONMENT = {
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AIR_NEW_OUTPUT": "0",
    "RAY_TRAIN_ENABLE_V2_MIGRATION_WARNINGS": "0",
    "TUNE_DISABLE_SIGINT_HANDLER": "1",  # or Ctrl-C would look like success
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000000",  # the records are what resumes a sweep
}
_WORKER_ENVIRONMENT = KEEP_FREED_MEMORY | {"RAY_CHDIR_TO_TRIAL_DIR": "0"}
_LONGEST_TEMPORARY_ROOT = 24  # Ray's socket paths below it have to fit in 107 bytes


@dataclass(frozen=True)
class Capacity:
    """What a trial gets on this cluster, and how many trials fit at once."""

    cpus: int
    gpus: float
    slots: int


@contextmanager
def connect(address: str | None, plugin_code: Sequence[Path]) -> Iterator[Path]:
    """Connect to Ray, and yield a scratch folder. A Ray that was started here ends with it."""
    os.environ.update(_DRIVER_ENVIRONMENT)
    if address is None:
        # Read on import. It keeps Ray from listening on, or looking up, any other interface.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    else:
        _check_reachable(address)
    import ray

    root = os.environ.get("RAY_TMPDIR") or tempfile.gettempdir()
    root = root if len(root) <= _LONGEST_TEMPORARY_ROOT else "/tmp"
    with ExitStack() as stack:
        scratch = tempfile.TemporaryDirectory(prefix="ray", dir=root, ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch))
        stack.callback(_shut_down)
        on_terminate = signal.getsignal(signal.SIGTERM)
        common: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}
        if address is None:
            _start_local(folder, plugin_code, common)
        else:
            code = [*_own_code(), *map(str, plugin_code)]
            environment = {"py_modules": code, "env_vars": _WORKER_ENVIRONMENT}
            try:
                ray.init(address, runtime_env=environment, **common)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise UserError(f"Cannot join the Ray cluster at {address}: {error}") from error
        signal.signal(signal.SIGTERM, on_terminate)  # ray.init replaced it
        yield folder


def capacity(resources: Resources, *, wants_gpu: bool, wait: bool) -> Capacity:
    """Check the request against the live nodes: Tune would wait for ever."""
    import ray

    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    gpus = resources.gpus if wants_gpu else 0.0
    if gpus is None:
        gpus = float(any(node.get("GPU", 0) for node in nodes))

    def fits(node: dict[str, float]) -> int:
        by_cpu = int(node.get("CPU", 0) // resources.cpus)
        return min(by_cpu, int(node.get("GPU", 0)) * int(1 / gpus + 1e-9)) if gpus else by_cpu

    slots = sum(map(fits, nodes))
    if not slots and not wait:
        sizes = {f"{n.get('CPU', 0):g} CPUs and {n.get('GPU', 0):g} GPUs" for n in nodes}
        raise UserError(
            f"A trial asks for {resources.cpus} CPUs and {gpus:g} GPUs, but no node has as much "
            f"(there are nodes with {'; '.join(sorted(sizes))}). Lower `resources` in params.yaml, "
            "or pass --wait if an autoscaler will add a node."
        )
    return Capacity(resources.cpus, gpus, min(slots, resources.jobs or slots))


def _start_local(folder: Path, plugin_code: Sequence[Path], common: dict[str, Any]) -> None:
    import ray
    from ray._private import ray_constants
    from ray._private.node import Node

    os.environ.update(_WORKER_ENVIRONMENT, RAY_worker_niceness="0")
    if plugin_code:
        folders = [os.environ.get("PYTHONPATH"), *(str(path.parent) for path in plugin_code)]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, dict.fromkeys(folders)))
    environment = {"py_executable": shlex.quote(sys.executable)} if " " in sys.executable else None
    # The dashboard process asks the cloud metadata addresses where it is, whatever the options.
    # patch.object raises if a release of Ray moves the name.
    # The autoscaler's monitor has nothing to do on one machine, and slows the start.
    with (
        mock.patch.object(Node, "start_api_server", return_value=None),
        mock.patch.object(Node, "start_monitor", return_value=None),
        # A plug-in may have imported Ray before `connect` set the variable.
        mock.patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        ray.init(
            "local",
            num_cpus=_usable_cpus(),
            include_dashboard=False,
            runtime_env=environment,
            _temp_dir=str(folder),
            **common,
        )


def _usable_cpus() -> int | None:
    """Ray counts a container's quota by itself, but not `taskset` or Slurm's binding."""
    bound = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return None if bound == os.cpu_count() else bound


def _own_code() -> list[str]:
    specs = (find_spec(package) for package in ("sortcore", "sortsweep"))
    return [str(Path(spec.origin).parent) for spec in specs if spec and spec.origin]


def _check_reachable(address: str) -> None:
    """Ray itself retries a dead address for minutes."""
    if address == "auto":
        return
    host, _, port = address.rpartition(":")
    if "://" in address or not port.isdigit():
        raise UserError(
            f'"{address}" is not the address of a Ray head, such as head-node:6379 or auto. '
            "Run sortsweep on one of the cluster's nodes: its disk holds the records."
        )
    try:
        socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
    except (OSError, OverflowError) as error:
        raise UserError(f"No Ray cluster answers at {address}: {error}.") from error


def _shut_down() -> None:
    import ray

    # A second Ctrl-C must not leave Ray's processes half stopped.
    handlers = {s: signal.signal(s, signal.SIG_IGN) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        ray.shutdown()
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
