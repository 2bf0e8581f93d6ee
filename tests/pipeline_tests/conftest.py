"""Fixtures for the tests of whole projects."""

import logging
import shutil
import sys

import pytest
from project_support import Folder


@pytest.fixture(scope="session")
def _prepared_project(tmp_path_factory):
    folder = Folder.init(tmp_path_factory.mktemp("template") / "project")
    folder.run("sortsweep", "data", "table3")
    return folder.root


@pytest.fixture
def project(_prepared_project, tmp_path, monkeypatch):
    """A new project with the quick profile's digits prepared, as the current folder."""
    root = shutil.copytree(_prepared_project, tmp_path / "project")
    monkeypatch.chdir(root)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("DVC_ROOT", "RAY_ADDRESS", "MLFLOW_TRACKING_URI", "SORTSWEEP_DATA"):
        monkeypatch.delenv(name, raising=False)
    # The command line gives the package a handler of its own, which would hide it from caplog.
    log = logging.getLogger("sortsweep")
    monkeypatch.setattr(log, "handlers", [logging.NullHandler()])
    monkeypatch.setattr(log, "propagate", True)
    yield Folder(root)
    for name, module in list(sys.modules.items()):
        if str(getattr(module, "__dict__", {}).get("__file__")).startswith(str(root)):
            del sys.modules[name]
