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
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest import mock

from sortsweep.errors import UserError
from sortsweep.running.allocator import KEEP_FREED_MEMORY
from sortsweep.running.gpus import gpus_are_off
from sortsweep.running.machine import usable_cpus
from sortsweep.running.on_ray import private_parts
from sortsweep.running.on_ray.environment import prepare_for_ray, stays_on_loopback
from sortsweep.running.on_ray.scratch import scratch_folder
from sortsweep.running.options import SweepOptions

_WORKER_ENVIRONMENT = KEEP_FREED_MEMORY | {"RAY_CHDIR_TO_TRIAL_DIR": "0"}
_QUIET: dict[str, Any] = {"log_to_driver": False, "logging_level": logging.CRITICAL}


def obstacle_to_local_ray() -> str | None:
    """Why a Ray that is started here could not be kept from other hosts, if that is so."""
    _import_ray(joins_cluster=False)
    if not stays_on_loopback():
        return "Ray was imported before sortsweep could keep it off the network."
    if not private_parts.can_skip_dashboard():
        return "This release of Ray cannot be kept from contacting other hosts."
    return None


@contextmanager
def connect(options: SweepOptions) -> Iterator[Path]:
    """Connect to Ray, and yield a scratch folder. A Ray that was started here ends with it."""
    address = options.address
    if address:
        _check_reachable(address)
    _import_ray(joins_cluster=bool(address))
    with ExitStack() as stack:
        scratch = (
            tempfile.TemporaryDirectory(ignore_cleanup_errors=True) if address else scratch_folder()
        )
        folder = Path(stack.enter_context(scratch))
        stack.enter_context(mock.patch.dict(os.environ))  # puts it back afterwards
        stack.callback(_shut_down)
        with _keeping_sigterm_handler():
            if address:
                _join(address, options.plugin_code)
            else:
                _start_local(folder, options.plugin_code)
        yield folder


def _import_ray(*, joins_cluster: bool) -> None:
    prepare_for_ray(joins_cluster=joins_cluster)
    try:
        import ray  # noqa: F401
    except ImportError as error:
        raise UserError(
            f"Ray cannot be imported ({error}). Install it with `pip install 'ray[tune]'`, or "
            "pass --local to work without it."
        ) from error


def _start_local(folder: Path, plugin_code: Sequence[Path]) -> None:
    import ray

    os.environ.update(_WORKER_ENVIRONMENT, RAY_worker_niceness="0", RAY_TMPDIR=str(folder))
    if plugin_code:
        folders = [os.environ.get("PYTHONPATH"), *(str(path.parent) for path in plugin_code)]
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, dict.fromkeys(folders)))
    environment = {"py_executable": shlex.quote(sys.executable)} if " " in sys.executable else None
    with private_parts.without_dashboard_or_monitor():
        try:
            ray.init(
                "local",
                num_cpus=usable_cpus(),
                num_gpus=0 if gpus_are_off() else None,
                include_dashboard=False,
                runtime_env=environment,
                **_QUIET,
            )
        except Exception as error:  # a timeout is a plain Exception
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            raise UserError(
                f"Ray did not start ({cause or type(error).__name__}). Give the command again "
                "when the machine is less busy, or pass --local to work without Ray."
            ) from error


def _join(address: str, plugin_code: Sequence[Path]) -> None:
    import ray

    code = [*_own_code(), *map(str, plugin_code)]
    environment = {"py_modules": code, "env_vars": _WORKER_ENVIRONMENT}
    try:
        ray.init(address, runtime_env=environment, **_QUIET)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UserError(f"Cannot join the Ray cluster at {address}: {error}") from error


@contextmanager
def _keeping_sigterm_handler() -> Iterator[None]:
    """`ray.init` installs a handler of its own, which exits with status 15."""
    ours = signal.getsignal(signal.SIGTERM)
    try:
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, ours)
    except SystemExit as stop:
        if stop.code == signal.SIGTERM:
            signal.raise_signal(signal.SIGTERM)
        raise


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
            "Run sortsweep on one of the cluster's nodes, whose disk will hold the records."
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
