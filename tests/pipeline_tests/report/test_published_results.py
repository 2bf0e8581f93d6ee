"""What ships in reports/published/ follows from the records that ship with it."""

from project_support import REPOSITORY

from sortsweep import cli
from sortsweep.store import Store

PUBLISHED = REPOSITORY / "reports" / "published"


def test_one_command_rebuilds_the_shipped_tables(tmp_path):
    assert cli.main(["report", "--from", str(PUBLISHED), "--out", str(tmp_path)]) == 0

    def tables(folder):
        paths = [folder / "runs.csv", folder / "cells.csv", *folder.glob("tables/*.md")]
        return {path.name: path.read_text(encoding="utf-8") for path in paths}

    assert tables(tmp_path) == tables(PUBLISHED)


def test_it_holds_no_weights_and_no_record_that_the_report_leaves_out():
    store = Store(PUBLISHED / "runs")
    used = {run for manifest in store.manifests("cpu") for run in manifest.run_names()}

    assert set(store.run_names()) <= used
    assert not list(PUBLISHED.rglob("*.pt"))


def test_folds_are_not_taken_as_independent():
    """The expected intervals were worked out apart from this code, by Nadeau and Bengio's rule."""
    table = (PUBLISHED / "tables" / "claim_trimming_least_squares.md").read_text(encoding="utf-8")

    assert "\\[−0.017, +0.360\\] | *cannot tell*" in table
    assert "\\[−0.034, +1.615\\] | *cannot tell*" in table
