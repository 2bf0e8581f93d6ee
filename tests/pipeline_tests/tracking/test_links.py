"""The report's links to MLflow."""

import html
import json
import re
import shutil
from urllib.parse import parse_qsl

import pytest
from tracking_support import GRID

from sortsweep import cli
from sortsweep.studies.project import load_project
from sortsweep.tracking.address import sqlite_uri
from sortsweep.tracking.index import run_links
from sortsweep.tracking.mirror import mirror


def finals(client):
    experiments = [experiment.experiment_id for experiment in client.search_experiments()]
    return {run.info.run_id for run in client.search_runs(experiments, "tags.role = 'final'")}


def found_by(links, client):
    """The runs that MLflow's UI finds at these addresses."""
    found = set()
    for page, _, query in (html.unescape(link).partition("?") for link in links):
        asked = dict(parse_qsl(query))
        assert asked["workflowType"] == "machine_learning"
        ids = json.loads(asked["experiments"]) if "compare" in page else [page.split("/")[-2]]
        [run] = client.search_runs(ids, asked["searchFilter"])
        found.add(run.info.run_id)
    return found


def test_a_run_gets_its_link_once_mlflow_has_it(tracked):
    def on_the_page():
        assert cli.main(["report"]) == 0
        page = (tracked.root / "reports" / "quick" / "index.html").read_text(encoding="utf-8")
        return set(re.findall(r'href="([^"]*)">MLflow<', page))

    tracked.train(tracked.study(GRID))
    assert on_the_page() == set()

    tracked.track()

    assert len(finals(tracked.client)) == 2
    assert found_by(on_the_page(), tracked.client) == finals(tracked.client)

    tracked.client.delete_run(min(finals(tracked.client)))
    tracked.track()

    assert len(finals(tracked.client)) == 1
    assert found_by(on_the_page(), tracked.client) == finals(tracked.client)


def test_links_lead_to_the_database_that_is_named_now(
    tracked, empty_database, tmp_path, monkeypatch
):
    uri = sqlite_uri(shutil.copy(empty_database, tmp_path / "shared.db"))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    tracked.train(tracked.study(GRID))
    tracked.track()
    project = load_project(tracked.root, None)

    assert set(run_links(project)) == set(project.store.run_names())
    assert found_by(run_links(project).values(), client := type(tracked.client)(uri)) == finals(
        client
    )

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert run_links(project) == {}


@pytest.mark.parametrize("left", ["", "[]", '{"own": [{"mine": [1]}, null]}'])
def test_a_damaged_index_is_rebuilt_from_mlflow_with_no_run_logged_twice(tracked, left):
    tracked.train(tracked.study(GRID))
    tracked.track()
    project, expected = load_project(tracked.root, None), finals(tracked.client)
    tracked.write("mlflow.db.index", left)

    assert run_links(project) == {}
    assert mirror(project).logged_now == 0
    assert (
        found_by(run_links(project).values(), tracked.client) == expected == finals(tracked.client)
    )


def test_a_database_that_was_put_back_as_it_was_earlier_catches_up(tracked, empty_database):
    for name, values in (("second", "[7, 9]"), ("mine", "[5, 20]")):
        tracked.list_only(name)
        tracked.train(tracked.study(GRID.replace("[5, 20]", values), name))
        tracked.track()
    project = load_project(tracked.root, None)
    links = run_links(project).values()
    shutil.copyfile(empty_database, tracked.root / "mlflow.db")

    assert mirror(project).logged_now == 4
    assert found_by(links, tracked.client) == finals(tracked.client)
