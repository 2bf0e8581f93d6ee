"""What the report says of a project that has changed since it was run."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from project_support import Folder
from stand_in import DIVERGING_LR, FAILING_LR, SEARCH, TRIAL, Inputs, Shown

from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.store import Store
from sortsweep.studies.project import load_project

MINE = Path("mine")


@pytest.fixture
def inputs(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    written = Inputs().write(project)
    project.train(MINE)
    return written


def states(project):
    return [(cell["status"], cell["reason"]) for cell in Shown.of(project).cells]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": 2}, "steps changed from 1 to 2"),
        ({"batch_size": 2}, "batch_size changed from 1 to 2"),
        ({"data": 2}, "the data set rows has changed"),
        ({"code": 2}, "layers.py has been edited"),
        ({"more": SEARCH}, "its search has changed"),
    ],
)
def test_a_changed_input_is_named_also_after_other_cells_were_run(project, inputs, change, cause):
    inputs.edit(project, **change)

    assert states(project) == [("out_of_date", cause)] * 2
    assert Shown.of(project).metrics["mine"] == {"out_of_date_cells": 2, "out_of_date": cause}

    project.train(MINE, where={"lr": [1.0]})

    left_out = f"{cause}; the last `sortsweep run` left it out with --where"
    assert states(project) == [("measured", ""), ("out_of_date", left_out)]


def test_every_file_of_the_report_says_out_of_date(project, inputs, capsys):
    assert cli.main(["report"]) == 0
    inputs.edit(project, code=2)
    assert cli.main(["report"]) == 0

    assert "Out of date: 2 cells of mine" in capsys.readouterr().out
    for name in ("index.html", "cells.csv", "runs.csv", "metrics.json", "tables/study_mine.tex"):
        text = (project.root / "reports" / "quick" / name).read_text()
        assert "layers.py has been edited" in text, name
        assert f"{inputs.score(1):.1f}" not in text, name


def test_a_renamed_or_deleted_study_is_gone_and_its_records_stay(project, inputs):
    inputs.edit(project, name="ours")
    _, trained = project.train(Path("ours"))

    assert not trained
    assert {cell["study"] for cell in Shown.of(project).cells} == {"ours"}
    assert load_project(project.root).store.studies("quick") == ["ours"]
    (project.root / "sweeps" / "ours.yaml").unlink()
    assert Shown.of(project).cells == []
    assert len(project.records()) == 4


@pytest.mark.parametrize("file", ["rows.npz", "model.py"])
def test_results_without_their_data_or_plugin_are_shown_as_unchecked(project, inputs, file):
    (project.root / file).unlink()
    shown = Shown.of(project)

    assert [(cell["acc_em"], cell["checked"]) for cell in shown.cells] == [
        (inputs.score(lr), False) for lr in (1, 2)
    ]
    assert "not checked" in shown.entries[0].note
    assert "on this machine" in shown.metrics["mine"]["unchecked"]


def test_settings_are_still_checked_without_the_data(project, inputs):
    (project.root / "rows.npz").unlink()
    inputs.edit(project, steps=2)

    assert states(project) == [("out_of_date", "steps changed from 1 to 2")] * 2


@pytest.mark.parametrize("file", ["rows.npz", "layers.py", "sweeps/mine.yaml"])
def test_an_input_that_is_broken_now_leaves_no_number(project, inputs, file):
    project.write(file, "trial: {lr: (")

    assert [status for status, _ in states(project)] == ["out_of_date"] * 2


def test_a_store_by_itself_reports_and_says_that_it_was_not_checked(project, inputs, tmp_path):
    store = shutil.copytree(project.root / "runs", tmp_path / "store")
    (store / "manifests" / "quick" / "._mine.json").write_bytes(b"\0\5\26\7")

    assert Store(store).studies("quick") == ["mine"]
    assert cli.main(["report", "--from", str(store)]) == 0
    assert "could not be checked" in (store / "index.html").read_text()
    cells = [row for row in csv.DictReader((store / "cells.csv").open()) if row["study"] == "mine"]
    assert [(float(row["acc_em"]), row["checked"]) for row in cells] == [
        (inputs.score(lr), "False") for lr in (1, 2)
    ]


@pytest.mark.parametrize("subfolder", ["", "experiments/sorting"])
def test_a_temporary_copy_shares_the_records_and_not_the_manifests(
    project, inputs, monkeypatch, subfolder
):
    top = project.root
    if subfolder:
        project = Folder(top / subfolder)
        inputs.write(project)
        project.train(MINE)
    copy_top = top / ".dvc" / "tmp" / "exps" / "tmp1"
    (copy_top / ".git").mkdir(parents=True)
    copy = Folder(copy_top / subfolder)
    theirs = Inputs(steps=2).write(copy)
    stored = (project.root / "runs" / "manifests" / "quick" / "mine.json").read_bytes()
    monkeypatch.setenv("DVC_ROOT", str(top))

    copy.train(MINE)

    assert len(project.records()) == 8
    assert Shown.of(copy).cells[0]["acc_em"] == theirs.score(1)
    assert Shown.of(project).cells[0]["acc_em"] == inputs.score(1)
    assert (project.root / "runs" / "manifests" / "quick" / "mine.json").read_bytes() == stored


def test_an_outer_repository_that_only_calls_us_does_not_move_the_store(project, monkeypatch):
    monkeypatch.setenv("DVC_ROOT", str(project.root.parent))

    assert load_project(project.root).store.folder == project.root / "runs"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        ({"run": "f" * 64}, "the record of another run"),
        ({"metrics": {"test_em": float("nan")}}, "record.json is damaged"),
        ({"metrics": {"test_em": "high"}}, "test_em is not a finite number"),
        ({"curve": [3]}, "has no step"),
        ({"settings": None}, "wrong type"),
    ],
)
def test_a_damaged_record_is_named_and_never_averaged_in(project, inputs, caplog, damage, cause):
    run = project.plan(MINE).cells[0].finals[2].run
    path = project.root / "runs" / run / "record.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | damage))

    status, reason = states(project)[0]
    assert status == "partial"
    assert re.search("seed 2.*damaged", reason)
    assert cause in caplog.text
    assert [job.run for job in project.train(MINE)[1]] == [run]


def test_a_cell_without_a_result_says_what_happened(project, inputs):
    inputs.edit(project, rates=(FAILING_LR, DIVERGING_LR, 3))

    where = f"lr={FAILING_LR},{DIVERGING_LR}"
    assert cli.main(["run", "mine", "--local", "--no-track", "--where", where]) == 1

    statuses, (failed, diverged, left_out) = zip(*states(project), strict=True)
    assert statuses == ("not_run", "diverged", "not_run")
    assert re.search("seed 1.*ValueError: a bad rate", failed)
    assert re.search("seed 2.*NaN", diverged)
    assert "--where" in left_out
    assert Shown.of(project).metrics["mine"]["diverged_runs"] == 1


def test_a_table_gives_each_rows_budget_and_flags_a_difference(project, inputs):
    inputs.edit(project, rates=(1,), more=SEARCH)
    project.train(project.study("extends: mine\ntrial: {clip: 1}\nsearch: {trials: 3}", "more"))

    assert cli.main(["report"]) == 0
    table = (project.root / "reports" / "quick" / "tables" / "study_more.md").read_text()
    assert "| Tuning |" in table
    assert all(f"| {trials} trials of 1 step |" in table for trials in (2, 3))
