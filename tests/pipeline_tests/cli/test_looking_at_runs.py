"""`status`, `runs`, `show`, `gc`, `load_runs`, and the options that vary a study."""

import json
import statistics
from pathlib import Path

import pytest
from project_support import REPOSITORY
from stand_in import FAILING_LR, SEARCH, TRIAL, Inputs, Shown

import sortsweep
from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.store import Store
from sortsweep.store.progress import RunProgress, progress_writer

MINE = Path("mine")
PUBLISHED = str(REPOSITORY / "reports" / "published")
RUN = ("run", "mine", "--local", "--no-track")


@pytest.fixture
def inputs(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    written = Inputs(more=SEARCH).write(project)
    project.train(MINE)
    return written


@pytest.fixture
def command(capsys):
    def call(*arguments, status=0):
        capsys.readouterr()
        assert cli.main(list(arguments)) == status
        printed = capsys.readouterr()
        return json.loads(printed.out) if "--json" in arguments else printed.out + printed.err

    return call


def test_status_counts_what_is_done_running_failed_and_out_of_date(project, inputs, command):
    done = command("status", "--json")["studies"]["mine"]
    assert [done[key] for key in ("done", "runs", "tuning_done", "tuning_runs")] == [4, 4, 4, 4]
    assert (done["best"]["cell"], done["best"]["score"]) == ({"lr": 2}, inputs.score(2))

    inputs.edit(project, steps=2, rates=(1, 2, FAILING_LR), more="")
    command(*RUN, "--where", f"lr={FAILING_LR}", status=1)
    with progress_writer(Store(project.root / "runs")) as writer:
        writer.write(
            RunProgress("a", "mine", "lr=1", "sorting", {"lr": 1}, 0, 0, 30, 90, 0.25, 61.5, 120)
        )
        now, text = command("status", "--json")["studies"]["mine"], command("status")

    assert (now["done"], now["out_of_date"]) == (0, 2)
    assert list(now["failed"].values()) == ["ValueError: a bad rate"] * 2
    assert "mine lr=1 30 of 90 0.25 61.5 2 min" in " ".join(text.split())


def test_runs_are_filtered_and_sorted_and_load_as_a_data_frame(project, inputs, command):
    best = command("runs", "mine", "--where", "role=final", "--sort", "test_em", "--json")
    frame = sortsweep.load_runs()

    assert [row["lr"] for row in best] == [2, 2, 1, 1]
    assert len(command("runs", "--where", "lr=1e0", "--where", "seed=1,7", "--json")) == 3
    assert best[0]["run"][:12] in command("runs")
    assert 'Did you mean "test_em"' in command("runs", "--sort", "test_emm", status=1)
    assert frame["role"].value_counts().to_dict() == {"final": 4, "tuning": 4}
    assert list(frame.columns) == list(Shown.of(project).runs[0])
    assert set(sortsweep.load_runs("mine", tuning=False)["run"]) == {row["run"] for row in best}


def test_show_sets_a_run_beside_the_shipped_and_the_published_value(command):
    where = ("--where", "method=error_free", "--where", "n=5", "--from", PUBLISHED)
    runs = [r for r in command("runs", "table1_cnn", *where, "--json") if r["role"] == "final"]
    mean = statistics.fmean(run["test_em"] for run in runs)

    text = " ".join(command("show", runs[0]["run"][:8], "--from", PUBLISHED).split())

    assert f"test_em {runs[0]['test_em']:.4g} {mean:.4g} 86.9" in text
    assert "5 seeds in table1_cnn" in text
    assert f"{runs[0]['steps']} " in text.partition("Curve")[2]
    assert runs[0]["commit"] in text


def test_set_and_no_search_train_a_variant_and_leave_the_table_alone(project, inputs, command):
    before = Shown.of(project)

    assert f"{inputs.score(4):.1f}" in command(*RUN, "--set", "lr=3,4", "--no-search")
    assert len(project.records()) == 8 + 4
    command(*RUN, "--set", "seed=7")  # the search's own seed, whose winner's run exists

    assert len(project.records()) == 8 + 4
    assert Shown.of(project) == before
    others = command("runs", "--all", "--where", "role=other", "--json")
    assert sorted(row["lr"] for row in others) == [3, 3, 4, 4]
    assert "--set.lr: must be above 0" in command(*RUN, "--set", "lr=-1", status=1)
    assert 'Did you mean "steps"' in command(*RUN, "--set", "stesp=1", status=1)


def test_an_extending_study_keeps_only_the_baselines_that_it_names(project):
    text = "extends: table3\ntrial: {method: neuralsort}\nbaselines: "

    def kept(choice):
        cells = project.load(text + choice).cells
        return {(c.settings["method"], c.settings["scorer"]) for c in cells if c.baseline}

    assert kept("[error_free]") == {("error_free", "cnn"), ("error_free", "transformer")}
    assert kept("{method: error_free, scorer: cnn}") == {("error_free", "cnn")}
    for choice in ("[sinkhorn]", "[error_free, neuralsort]"):
        with pytest.raises(sortsweep.UserError, match=r"(?s)baselines: .*Choices: .*error_free"):
            kept(choice)
