"""`sortsweep ui`."""

import os
import signal
import socket
import time
import webbrowser
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.studies.project import load_project


def main(options: Namespace) -> None:
    project = load_project(Path.cwd(), options.profile)
    from sortsweep.tracking import mirror

    mirror.mirror(project)
    if mirror.tracking_uri(project).startswith(("http://", "https://")):
        _show(mirror.shown_uri(project), options)
        return
    if _answers(options.port):
        raise UserError(f"Port {options.port} is in use. Choose another with --port.")
    server = mirror.start_ui(project, options.port)
    try:
        while server.poll() is None and not _answers(options.port):
            time.sleep(0.2)
        if server.poll() is None:
            _show(f"http://127.0.0.1:{options.port}", options)
            print("Ctrl-C stops it.")
        raise UserError(f"MLflow's server ended with status {server.wait()}.")
    except KeyboardInterrupt:
        return
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGTERM)
        server.wait()


def _show(address: str, options: Namespace) -> None:
    address = f"{address.rstrip('/')}/#/experiments?workflowType=machine_learning"
    print(f"MLflow's UI is at {address}")
    if not options.no_browser:
        webbrowser.open(address)


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
