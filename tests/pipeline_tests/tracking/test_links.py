"""The report's links to MLflow."""

import re
import shutil

import pytest
from tracking_support import GRID

from sortsweep import cli
from sortsweep.studies.project import load_project
from sortsweep.tracking.address import sqlite_uri
from sortsweep.tracking.index import run_links
from sortsweep.tracking.mirror import mirror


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

    tracked.client.delete_run(min(addresses(tracked.client)).rpartition("/")[2])
    tracked.track()

    assert len(addresses(tracked.client)) == 1
    assert on_the_page() == addresses(tracked.client)


def test_links_lead_to_the_database_that_is_named_now(
    tracked, empty_database, tmp_path, monkeypatch
):
    uri = sqlite_uri(shutil.copy(empty_database, tmp_path / "shared.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    tracked.train(tracked.study(GRID))
    tracked.track()
    project = load_project(tracked.root, None)

    assert set(run_links(project)) == set(project.store.run_names())
    assert set(run_links(project).values()) == addresses(type(tracked.client)(uri))

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert run_links(project) == {}


@pytest.mark.parametrize("left", ["", "[]", '{"own": [{"mine": [1]}, null]}'])
def test_a_damaged_index_is_rebuilt_from_mlflow_with_no_run_logged_twice(tracked, left):
    tracked.train(tracked.study(GRID))
    tracked.track()
    project, expected = load_project(tracked.root, None), addresses(tracked.client)
    tracked.write("mlflow.db.index", left)

    assert run_links(project) == {}
    assert mirror(project).logged_now == 0
    assert set(run_links(project).values()) == expected == addresses(tracked.client)


def test_a_database_that_was_put_back_as_it_was_earlier_catches_up(tracked, empty_database):
    tracked.train(tracked.study(GRID))
    tracked.track()
    shutil.copyfile(empty_database, tracked.root / "mlflow.db")
    project = load_project(tracked.root, None)

    assert mirror(project).logged_now == 2
    assert set(run_links(project).values()) == addresses(tracked.client)
