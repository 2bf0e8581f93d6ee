"""Databases of the first release, servers that projects share, and addresses that do not work."""

import importlib.util
import shutil

import pytest
from mlflow import MlflowClient
from mlflow.entities import Metric, Param
from tracking_support import GRID

from sortsweep import cli
from sortsweep.tracking.address import sqlite_uri


def log_as_the_first_release(client, project, location):
    tags = {"mlflow.experimentKind": "custom_model_development", "sortsweep.mirrored": "0" * 64}
    experiment, end, ids = client.create_experiment("mine", str(location), tags), 10**12, {}
    for name, record in project.records().items():
        size = (project.root / "runs" / name / "record.json").stat().st_size
        tags = {"run": name, "role": "final", "sortsweep.logged": str(size)}
        ids[name] = client.create_run(experiment, 0, tags, "seed=42").info.run_id
        curve = [Metric("curve/loss", p["loss"], end, p["step"]) for p in record["curve"]]
        finals = [Metric(key, value, end, 4) for key, value in record["metrics"].items()]
        settings = [Param(key, str(value)) for key, value in record["settings"].items()]
        client.log_batch(ids[name], curve + finals, settings)
        client.set_terminated(ids[name], "FINISHED", end)
    return ids


def ids_of(runs):
    return {
        run.data.tags["run"]: run.info.run_id for run in runs.values() if "run" in run.data.tags
    }


@pytest.fixture
def shared_database(empty_database, tmp_path, monkeypatch):
    uri = sqlite_uri(shutil.copy(empty_database, tmp_path / "shared.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    return MlflowClient(uri)


def test_a_database_of_the_first_release_keeps_its_runs_with_none_twice(
    tracked, load_model, tmp_path
):
    tracked.train(tracked.study(GRID))
    former_place = tmp_path / "before the move"
    ids = log_as_the_first_release(tracked.client, tracked, former_place / "mlruns" / "1")

    tracked.track()

    runs = tracked.runs()
    assert ids_of(runs) == ids
    assert len(runs) == 4
    run = runs["steepness=5 seed=42"]
    assert (
        run.data.metrics["test_em"] == tracked.records()[run.data.tags["run"]]["metrics"]["test_em"]
    )
    assert len(tracked.client.get_metric_history(run.info.run_id, "curve/loss")) == 2
    assert load_model(tracked.uri, run).input_example.shape == (2, 1, 14, 14)
    assert not former_place.exists()


def test_two_projects_of_one_name_share_a_server_but_no_experiment(
    tracked, shared_database, tmp_path
):
    def names():
        return {each.name for each in shared_database.search_experiments()} - {"Default"}

    tracked.train(tracked.study(GRID))
    tracked.track()
    [ours] = names()
    other = tracked.copy(tmp_path / "elsewhere" / tracked.root.name)
    other.train(other.study(GRID.replace("[5, 20]", "[7, 20]")))
    other.track()
    [theirs] = names() - {ours}

    assert ids_of(tracked.runs(ours, shared_database)).keys() == tracked.records().keys()
    assert set(tracked.roles(ours, shared_database).values()) == {"cell", "final"}
    assert "steepness=7" in other.runs(theirs, shared_database)

    other.root = other.root.rename(tmp_path / "moved")
    other.track()
    assert names() == {ours, theirs}


def test_a_project_leaves_alone_what_another_has_logged_to_its_database(
    tracked, monkeypatch, tmp_path
):
    tracked.train(tracked.study(GRID))
    with monkeypatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", tracked.uri)
        patch.setenv("SORTSWEEP_PROJECT", "guest")
        tracked.copy(tmp_path / "guest").track()

    tracked.track()

    assert tracked.roles("guest/mine") == tracked.roles("mine")


@pytest.mark.parametrize(
    ("uri", "expected"),
    [
        ("postgresql+pg8000://me:secret@/runs", "module pg8000"),
        ("mysql+nonsense://me:secret@/runs", "nonsense"),
        ("sqlite:///absent/runs.db", "unable to open"),
        ("gopher://me:secret@/runs", "unsupported"),
        ("mysql+nonsense://me:my/secret@/runs", "nonsense"),
        ("mysql+nonsense:///runs?user=me&password=secret", "nonsense"),
        ("gopher://me:secret/too@/runs", "unsupported"),
        ("http://127.0.0.1:secret/too@127.0.0.1/", "%2F"),
        ("http://127.0.0.1:secret/too==@127.0.0.1/", "%2F"),
        ("mysql+nonsense://me:secret?x=9@/runs", "nonsense"),
        ("mysql+nonsense:///runs;PWD=secret", "nonsense"),
    ],
)
def test_an_address_that_cannot_work_gets_one_line(tracked, monkeypatch, capsys, uri, expected):
    if "pg8000" in uri and importlib.util.find_spec("pg8000"):
        pytest.skip("the driver pg8000 is installed")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)

    assert cli.main(["track"]) == 1

    [line] = capsys.readouterr().err.splitlines()
    assert expected in line
    assert "secret" not in line


def test_a_damaged_database_is_named_and_left_alone(tracked, capsys):
    tracked.write("mlflow.db", "not a database " * 100)

    assert cli.main(["track"]) == 1
    assert "move it aside" in capsys.readouterr().err
    assert (tracked.root / "mlflow.db").read_text().startswith("not a database")
