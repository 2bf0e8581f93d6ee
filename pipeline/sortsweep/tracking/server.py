"""MLflow's UI: its server on this machine, and the link that leads to a study's runs."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from sortsweep.errors import UserError
from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import Address, address_of
from sortsweep.tracking.views import FIRST_VIEW

_HOST, _USUAL_PORT = "127.0.0.1", 5000
USUAL_URL = f"http://{_HOST}:{_USUAL_PORT}"
_TRAINING = "workflowType=machine_learning"  # or else the UI opens on GenAI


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
        "--backend-store-uri": address.uri,
        "--artifacts-destination": (address.artifacts / "uploaded").as_uri(),
        "--host": _HOST,
        "--port": str(port),
        "--workers": "1",  # with its default workers and job runner the server takes 2 GB
        "--uvicorn-opts": "--log-level warning",
    }
    server = subprocess.Popen(
        [sys.executable, "-P", "-m", "mlflow", "server", *(f"{k}={v}" for k, v in options.items())],
        cwd=address.home,
        env=os.environ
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


def page_of(project: Project, studies: Sequence[str]) -> str:
    """The path of the runs of the first of `studies` that MLflow has, or else of all studies."""
    from sortsweep.tracking.client import connected
    from sortsweep.tracking.experiments import Experiments

    address = address_of(project)
    with connected(address, "read") as client:
        found = map(Experiments(client, address, project).of, studies)
        first = next((each for each in found if each and each.lifecycle_stage == "active"), None)
    if first is None:
        return f"/#/experiments?{_TRAINING}"
    view = f"&viewStateShareKey={FIRST_VIEW}" if tags.VIEW + FIRST_VIEW in first.tags else ""
    return f"/#/experiments/{first.experiment_id}/runs?{_TRAINING}{view}"


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
