"""Fixtures for the tests of MLflow."""

import shutil

import mlflow
import pytest
from tracking_support import Tracked

from sortsweep.tracking.address import sqlite_uri


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Making one takes seconds."""
    path = tmp_path_factory.mktemp("mlflow") / "mlflow.db"
    mlflow.MlflowClient(sqlite_uri(path))
    return path


@pytest.fixture
def tracked(project, empty_database, one_thread, monkeypatch):
    shutil.copy(empty_database, project.root)
    for name in ("SORTSWEEP_PROJECT", "DVC_EXP_NAME"):
        monkeypatch.delenv(name, raising=False)
    folder = Tracked(project.root)
    folder.list_only("mine")
    return folder


@pytest.fixture
def load_model(monkeypatch):
    def load(uri, run):
        with monkeypatch.context() as patch:
            patch.setenv("MLFLOW_TRACKING_URI", uri)
            return mlflow.pyfunc.load_model(f"runs:/{run.info.run_id}/model")

    return load
