"""The files that `report.build` writes."""

import base64
import csv
import io
import json
import os
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest
from invented_store import DIVERGED, SHORT, InventedStore, skipped
from latex_support import misfits
from PIL import Image
from ruamel.yaml import YAML

from sortsweep.experiments.figures.kind import Figures, compute
from sortsweep.planning.snapshot import BARE_STORE, snapshot_of_store
from sortsweep.report.building import build
from sortsweep.report.evidence.published import published_values
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.sections.overview import searches
from sortsweep.store.manifests import ManifestCell, SearchSummary, SearchTrial
from sortsweep.trial import Context

AWKWARD = "[<b>x</b> & 50% $a_b$ #1 {c} ~^\\ | é λ 日本"
PLOTS = ("learning_curves", "length", "steepness", "hard_weight", "search")


def add_figures(store):
    study = YAML(typ="safe").load(Path(__file__).parents[3] / "sweeps" / "figures.yaml")
    cells = []
    for row in study["rows"]:
        settings = Figures().resolve(row | {"lists": 50}, {})
        result = compute(settings, {}, Context())
        run = store.add_record(settings, result.metrics, kind="figures", details=result.details)
        cells.append(ManifestCell(row, settings, [42], [run]))
    store.study("figures", cells, kind="figures")


def add_examples(store):
    buffer = io.BytesIO()
    Image.linear_gradient("L").resize((112, 28)).save(buffer, "PNG")
    sequences = [
        {
            "pictures": [base64.b64encode(buffer.getvalue()).decode()] * 2,
            "keys": keys,
            "scores": [0.1, 0.7],
            "predicted_order": [0, 1],
            "true_order": [0, 1] if keys[0] < keys[1] else [1, 0],
            "correct": keys[0] < keys[1],
            "soft_permutation": [[0.9, 0.1], [0.1, 0.9]],
            "hard_permutation": [[1, 0], [0, 1]],
        }
        for keys in ([12, 345], [678, 9])
    ]
    problem = {"task": "mnist_digits", "n": 2}
    return store.add_record(
        problem, {}, kind="examples", details=problem | {"sequences": sequences}
    )


def search():
    tried = [(1e-3, 4, 80.0, False), (3e-4, 8, 60.0, True), (2.9e-3, 4, 85.0, False)]
    trials = [
        SearchTrial("0", {"lr": lr, "steepness": steepness}, 100, score, stopped)
        for lr, steepness, score, stopped in [*tried, (2e-3, 2, None, False)]
    ]
    space = {"lr": {"log": [1e-4, 3e-3]}, "steepness": {"choice": [2, 4, 8]}}
    halving, importance = {"factor": 3, "rungs": 2}, {"lr": 0.75, "steepness": 0.25}
    return SearchSummary(
        space, 4, 100, 7, "valid_ew", halving, trials, trials[2].values, importance
    )


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    store = InventedStore(tmp_path_factory.mktemp("runs"))
    baselines = [
        store.cell([94, 95, 96], method="error_free", n=3, curves=True, extra={"search": search()}),
        store.cell([90, DIVERGED], method="sinkhorn", n=3, curves=True),
        skipped(AWKWARD, method="error_free", n=5),
    ]
    store.study("table1", baselines, examples=[add_examples(store)])
    store.study("table14", [store.cell([80], steepness=7.0, lr=1e-3, departures=SHORT)])
    store.study("table20", [store.cell([80, DIVERGED], hard_weight=0.1, n=3)])
    own = store.cell([95, 97, 99], method="my_module:My_Sorter", n=3)
    cells = [*(replace(cell, baseline=True) for cell in baselines), own]
    store.study("mine", cells, extends="table1", table="1")
    grid = [
        store.cell([50], tag=AWKWARD + tag, lr=lr, curves=True) for tag in "ab" for lr in (1, 2)
    ]
    store.study("odd name", grid, title=AWKWARD)
    runs = [store.add_record({"fold": 0}, {"r2": r2}, kind="new") for r2 in (0.5, 0.7)]
    cell = ManifestCell({"task": "housing"}, {}, [0, 1], runs)
    store.study("new_kind", [cell], kind="new", replicate="fold")
    add_figures(store)
    return build(snapshot_of_store(store, "test"), tmp_path_factory.mktemp("report")).parent


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def table_text(report, name):
    return (report / "tables" / name).read_text(encoding="utf-8")


def test_published_values_are_the_reference_ones(shared):
    expected = rows_of(shared / "reference" / "published.csv")
    assert [(v.table, v.settings["method"], v.acc_em, v.acc_ew) for v in published_values()] == [
        (row["table"], row["method"], float(row["acc_em"]), float(row["acc_ew"]))
        for row in expected
    ]


def test_a_report_on_the_papers_gives_every_cell_a_reason_and_no_result(tmp_path):
    store = InventedStore(tmp_path / "runs")
    store.study("figures", [], kind="figures")
    out = build(snapshot_of_store(store, "test"), tmp_path / "report").parent
    cells = rows_of(out / "cells.csv")
    assert len(cells) == 13 * 6 + 10 * 5 + 8 * 4 + 6 * 28 + 5 * 6
    assert sum(bool(cell["published_em"]) for cell in cells) == len(published_values())
    assert {(cell["status"], cell["acc_em"]) for cell in cells} == {("not_run", "")}
    assert all("test profile" in cell["reason"] for cell in cells)
    assert json.loads((out / "metrics.json").read_text())["claims_held"] == 0
    assert all(rows_of(out / "plots" / f"{name}.csv") == [] for name in PLOTS)


def test_cells_csv_keeps_ours_apart_from_the_published(report):
    cells = {
        (c["table"], c["method"], c["scorer"], c["n"]): c for c in rows_of(report / "cells.csv")
    }
    cell = cells["1", "error_free", "cnn", "3"]
    found = [cell[key] for key in ("seeds", "acc_em", "acc_em_std", "published_em", "verdict")]
    assert found == ["3", "95.0", "1.0", "94.8", "reproduced"]
    assert cells["1", "sinkhorn", "cnn", "3"]["status"] == "diverged"
    assert cells["1", "error_free", "cnn", "5"]["reason"] == AWKWARD
    assert [table for table, method, _, _ in cells if "My_Sorter" in method] == ["mine"]


def test_every_table_and_figure_is_written_in_every_format(report):
    for number in range(1, 21):
        assert f"Table {number}. " in table_text(report, f"table{number}.md")
        assert f"(after Table {number} of" in table_text(report, f"table{number}.tex")
        assert rows_of(report / "tables" / f"table{number}.csv")
    others = ("heatmap_table14", "hard_weight_table20", "curves_table1", "trials_table1")
    for name in (*(f"figure{number}" for number in range(1, 7)), *others, "sequences_table1_1"):
        assert (report / "figures" / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        with Image.open(report / "figures" / f"{name}.png") as image:
            assert image.convert("L").getextrema()[0] < 100


def test_a_tables_csv_holds_its_cells_or_else_what_it_shows(report):
    [cell] = (row for row in rows_of(report / "tables" / "table14.csv") if row["acc_em"])
    assert (cell["steepness"], cell["acc_em"], cell["status"]) == ("7.0", "80.0", "reduced")
    [shown] = rows_of(report / "tables" / "search_table1.csv")
    assert (shown["lr"], shown["lr: remarks"]) == ("0.0029", "at the edge")


def test_exact_claims_are_judged_from_the_figures_data(report):
    verdicts = re.findall(r"\| (§3[^|]*|§5) \| \*(.*?)\*", table_text(report, "claims.md"))
    assert [verdict for _, verdict in verdicts] == ["holds"] * 3


def test_an_extending_study_is_paired_with_its_baselines(report):
    table = table_text(report, "study_mine.tex")
    assert r"my\_module:My\_Sorter" in table
    # Differences of 1, 2 and 3, in the only gap with an interval: 2 ± 4.303 / √3.
    assert "$-$2.0 {[}$-$4.5, +0.5{]}" in table
    assert "a seed diverged" in table


def test_a_search_shows_its_budget_ranges_and_edges(report):
    table = table_text(report, "search_table1.md")
    assert "| 85.00 | 3 of 4<br>1 stopped early<br>" in table
    assert all(part in table for part in ("4 trials", "100 steps", "seed 7"))
    assert all(extent in table for extent in ("0.0001 to 0.003, log", "{2, 4, 8}"))
    assert "| 0.0029<br>*at the edge* | 4 |" in table  # three scores give no importances


def test_a_search_of_eight_trials_shows_importances(tmp_path):
    store, summary = InventedStore(tmp_path), search()
    summary = replace(summary, trials=summary.trials[:2] * 4)
    store.study("mine", [store.cell([90], n=3, extra={"search": summary})])

    _, table, *_ = searches.section(store.results()).contents

    assert "<br>importance 75%" in markdown(table)


def test_a_kind_without_a_section_gets_a_table_of_its_metrics(report):
    assert "| housing | 0.6 ± 0.14 | 2 | measured |" in table_text(report, "study_new_kind.md")
    (cell,) = [cell for cell in rows_of(report / "cells.csv") if cell["table"] == "new_kind"]
    assert (cell["task"], cell["r2"]) == ("housing", "0.6")


def test_dvc_files_hold_the_results(report):
    metrics = json.loads((report / "metrics.json").read_text())
    assert metrics["mine"] == {"cells": 1, "acc_em": 97, "unchecked": BARE_STORE}
    best = {row["trial"]: row["best_score"] for row in rows_of(report / "plots" / "search.csv")}
    assert best == {"1": "80.0", "3": "85.0"}
    assert all(rows_of(report / "plots" / f"{name}.csv") for name in PLOTS)


def test_the_page_needs_no_other_file_and_shows_text_as_text(report):
    anchors, targets, texts = [], [], []

    class Page(HTMLParser):
        def handle_starttag(self, tag, attributes):
            anchors.extend(f"#{value}" for key, value in attributes if key == "id")
            targets.extend(value for key, value in attributes if key in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    Page().feed((report / "index.html").read_text(encoding="utf-8"))
    assert len(set(anchors)) == len(anchors)
    assert {target for target in targets if not target.startswith("data:")} <= set(anchors)
    assert f"{AWKWARD}." in texts


def test_markdown_rows_keep_their_columns(report):
    rows = [line for line in table_text(report, "study_odd-20-name.md").splitlines()[2:] if line]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [4] * 8
    assert "<b>" not in "".join(rows)


def test_latex_fits_an_article_and_spells_all_our_own_characters(report, tmp_path):
    assert misfits(report, tmp_path) == []
    sources = "".join(path.read_text() for path in (report / "tables").glob("*.tex"))
    assert set(re.findall(r"U\+(\w+)", sources)) == {"65E5", "672C"}


def test_a_rebuild_removes_only_its_own_stale_files(tmp_path):
    store, out = InventedStore(tmp_path / "runs"), tmp_path / "report"
    store.study("mine", [store.cell([90], n=3)])
    build(snapshot_of_store(store, "test"), out)
    assert (out / "tables" / "study_mine.tex").exists()
    kept = [out / "tables" / "notes.tex", out / "studies" / "mine.csv"]
    for path in kept:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    store.manifest_path("test", "mine").unlink()
    build(snapshot_of_store(store, "test"), out)
    assert not list(out.glob("tables/study_mine.*"))
    assert all(path.exists() for path in kept)


def test_another_process_writes_the_same_bytes_without_torch_or_ray(tmp_path):
    store = InventedStore(tmp_path / "runs")
    store.study("table1", [store.cell([90, 91], n=3, curves=True)])
    build(snapshot_of_store(store, "test"), tmp_path / "first")
    script = (
        "import sys; from pathlib import Path; "
        "from sortsweep.report.building import build; from sortsweep.store import Store; "
        "from sortsweep.planning.snapshot import snapshot_of_store; "
        "build(snapshot_of_store(Store(Path('runs')), 'test'), Path('second')); "
        "assert not {'torch', 'ray', 'optuna', 'mlflow'} & set(sys.modules)"
    )
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    first, second = (
        {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}
        for out in (tmp_path / "first", tmp_path / "second")
    )
    assert Path("figures/curves_table1.pdf") in first
    assert first == second
