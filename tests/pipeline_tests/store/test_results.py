"""A cell's status and means, the terminal table and runs.csv."""

import csv
import io
from dataclasses import replace

import pytest
from invented_store import DIVERGED, MISSING, SHORT, InventedStore, skipped

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.study_table import text_table
from sortsweep.store.results import summarise
from sortsweep.store.rows import runs_csv


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path)


@pytest.mark.parametrize(
    ("scores", "departures", "status", "reason"),
    [
        ([90, 92], [], "measured", ""),
        ([90, 92], SHORT, "reduced", "600 steps, not 200,000"),
        ([90, MISSING], SHORT, "partial", "1 of 2 seeds are done; 600 steps, not 200,000"),
        ([90, DIVERGED], [], "diverged", "seed 84 diverged (the loss is NaN)"),
        ([MISSING, MISSING], SHORT, "not_run", "nothing has trained it yet"),
    ],
)
def test_a_cell_says_how_it_falls_short(store, scores, departures, status, reason):
    manifest = store.study("mine", [store.cell(scores, departures=departures)])
    (result,) = summarise(manifest, store.all_records())
    assert (result.status, result.reason) == (status, reason)


def test_deviation_is_the_sample_one_and_needs_two_seeds(store):
    manifest = store.study("mine", [store.cell([90, 92, 94], n=3), store.cell([90], n=5)])
    three, one = summarise(manifest, store.all_records())
    assert (three.means["test_em"], three.deviations["test_em"]) == (92, 2)
    assert one.deviations == {}


def test_a_stopped_run_is_never_a_result(store):
    manifest = store.study("mine", [store.cell([90])])
    records = {run: replace(r, outcome="stopped") for run, r in store.all_records().items()}
    assert summarise(manifest, records)[0].status == "not_run"
    assert len(runs_csv([manifest], records).splitlines()) == 1


def test_terminal_table_shows_diverged_seeds_and_counts_skipped_cells(store):
    cells = [store.cell([90, 92, DIVERGED], n=3), *(skipped("needs a GPU", n=n) for n in (5, 7))]
    lines = text_table(
        store.study("mine", cells), store.all_records(), KINDS["sorting"]
    ).splitlines()
    assert " ".join(lines[3].split()) == "3 91.0 ± 1.4 92.6 ± 1.4 2 of 3, 1 diverged diverged"
    assert lines[4:] == ["  Not run (2 cells): needs a GPU."]


def test_runs_csv_keeps_diverged_runs_and_leaves_text_as_text(store):
    cell = store.cell([90, DIVERGED], fixed={"run": "=SUM(A1)", "shift": -2})
    text = runs_csv([store.study("mine", [cell])], store.all_records())
    finished, diverged = csv.DictReader(io.StringIO(text))
    assert (finished["run"], finished["seed"], finished["test_em"]) == (cell.runs[0], "42", "90")
    assert (finished["setting_run"], finished["shift"]) == ("'=SUM(A1)", "-2")
    assert (diverged["outcome"], diverged["test_em"]) == ("diverged", "")
