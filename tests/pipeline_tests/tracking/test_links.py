"""The report's links to MLflow."""

import re
import shutil

from tracking_support import GRID

from sortsweep import cli
from sortsweep.studies.project import load_project
from sortsweep.tracking.address import sqlite_uri
from sortsweep.tracking.links import run_links


def addresses(client):
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return {
        f"http://127.0.0.1:5000/#/experiments/{run.info.experiment_id}/runs/{run.info.run_id}"
        for run in client.search_runs(experiments, "tags.role = 'final'")
    }


def test_a_run_gets_its_link_once_mlflow_has_it(tracked):
    def on_the_page():
        assert cli.main(["report"]) == 0
        page = (tracked.root / "reports" / "quick" / "index.html").read_text(encoding="utf-8")
        return set(re.findall(r'href="([^"]*)">MLflow<', page))

    tracked.train(tracked.study(GRID))
    assert on_the_page() == set()

    tracked.track()

    assert len(addresses(tracked.client)) == 2
    assert on_the_page() == addresses(tracked.client)


def test_another_database_is_asked_and_one_that_fails_costs_a_warning(
    tracked, empty_database, tmp_path, monkeypatch, caplog
):
    uri = sqlite_uri(shutil.copy(empty_database, tmp_path / "shared.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    tracked.train(tracked.study(GRID))
    tracked.track()
    project = load_project(tracked.root, None)

    assert set(run_links(project)) == set(project.store.run_names())
    assert set(run_links(project).values()) == addresses(type(tracked.client)(uri))

    monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(tmp_path / "absent" / "mlflow.db"))
    assert run_links(project) == {}
    assert "no links to MLflow" in caplog.text
