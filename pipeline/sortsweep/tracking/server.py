"""The server of MLflow's UI, on this machine."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sortsweep.errors import UserError
from sortsweep.tracking.address import Address

_HOST, _USUAL_PORT = "127.0.0.1", 5000
USUAL_URL = f"http://{_HOST}:{_USUAL_PORT}"


def choose_port(asked: int | None) -> int:
    """The port that was asked for, or else MLflow's usual one, or else any that is free."""
    for port in [asked] if asked else [_USUAL_PORT, 0]:
        try:
            with socket.create_server((_HOST, port)) as probe:
                free: int = probe.getsockname()[1]
        except OSError as error:
            cause = os.strerror(error.errno or 0)
            continue
        # macOS lets a port be bound on loopback that another program has on all addresses.
        if not _answers(free):
            return free
        cause = "Address already in use"
    raise UserError(
        f"Cannot use port {port}: {cause}. Choose another with --port, or leave it out."
    )


@contextmanager
def serving(address: Address, port: int) -> Iterator[tuple[str, "subprocess.Popen[bytes]"]]:
    """Start the server. Yields its URL, once it answers, and its process."""
    options = {
        "--artifacts-destination": (address.artifacts / "uploaded").as_uri(),
        "--host": _HOST,
        "--port": str(port),
        "--workers": "1",  # with its default workers and job runner the server takes 2 GB
        "--uvicorn-opts": "--log-level warning",
    }
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "mlflow", "server", *(f"{k}={v}" for k, v in options.items())],
        cwd=address.main_folder,
        env=os.environ
        | {"MLFLOW_BACKEND_STORE_URI": address.uri}  # `ps` would show a password among the options
        | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "PYTHONWARNINGS": "ignore"},
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # so that its workers can be stopped with it
    )
    try:
        while not _answers(port):
            if server.poll() is not None:
                raise UserError(f"MLflow's server ended with status {server.returncode}.")
            time.sleep(0.2)
        yield f"http://{_HOST}:{port}", server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
