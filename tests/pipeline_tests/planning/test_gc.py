"""`gc` deletes only what it can show that nothing needs."""

import errno
import os
import shutil
import subprocess

import pytest
from stand_in import SEARCH, TRIAL, Inputs

from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting


def sweep(*more):
    assert cli.main(["run", "mine", "--local", *more]) == 0


def git(*words):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    subprocess.run(["git", *identity, *words], check=True, capture_output=True)


def files(folder):
    return {path for path in folder.glob("*/*") if len(path.parent.name) == 64}


@pytest.fixture
def inputs(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    shutil.rmtree(project.root / "sweeps")
    return Inputs(more=SEARCH).write(project)


@pytest.fixture
def gc(capsys):
    def run(*more, status=0):
        capsys.readouterr()
        assert cli.main(["gc", *more]) == status
        return "".join(capsys.readouterr())

    return run


def test_a_lone_project_loses_its_earlier_runs_and_tuning_weights_for_good(project, inputs, gc):
    sweep("--bundle")
    earlier = set(project.records())
    inputs.edit(project, steps=2)
    sweep()
    project.write("runs/notes/mine.txt", "kept")

    assert f"{len(earlier)} runs" in gc()
    assert earlier < set(project.records())
    gc("--yes")
    present = project.records()
    sweep()

    assert project.records() == present
    assert len(present) == len(earlier)
    assert not earlier & set(present)
    with_weights = {path.parent.name for path in project.root.glob("runs/*/weights.pt")}
    assert with_weights == {run for run, r in present.items() if r["settings"]["seed"] != 7}
    assert (project.root / "runs" / "notes" / "mine.txt").is_file()


@pytest.mark.parametrize(
    ("path", "text", "named"),
    [("rows.npz", None, "rows.npz"), ("sweeps/broken.yaml", "trial: (", "broken.yaml")],
)
def test_absent_data_or_a_mistake_stops_it(project, inputs, gc, path, text, named):
    project.train(project.root / "sweeps/mine.yaml", most=3)
    before = files(project.root / "runs")
    project.write(path, text) if text else (project.root / path).rename(project.root / "away")

    assert named in gc("--yes", status=1)
    assert files(project.root / "runs") == before


def test_a_run_with_only_a_checkpoint_stays(project, inputs, gc):
    checkpoint = project.write(f"runs/{'a' * 64}/checkpoint.pt", "begun")

    assert "unfinished" in gc("--yes")
    assert checkpoint.is_file()


def test_the_runs_of_a_missing_study_stay_until_it_is_called_gone(project, inputs, gc):
    sweep()
    before = project.records()
    (project.root / "sweeps" / "mine.yaml").unlink()
    params = (project.root / "params.yaml").read_text()

    assert "--gone mine" in gc("--yes")
    project.write("params.yaml", f"{params}studies: [mine]\n")
    assert "mine.yaml" in gc("--yes", "--gone", "mine", status=1)
    assert project.records() == before

    project.write("params.yaml", params)
    gc("--yes", "--gone", "mine")
    assert not project.records()


def test_skipped_cells_keep_their_runs(project, inputs, gc):
    sweep()
    before = project.records()
    inputs.edit(project, more=f"{SEARCH}skip: [{{where: {{lr: 2}}, reason: later}}]\n")

    gc("--yes")
    assert project.records() == before


@pytest.mark.parametrize("keeper", [["branch", "first"], ["tag", "first"]])
def test_what_another_version_in_git_needs_stays(project, inputs, gc, keeper):
    sweep()
    first = set(project.records())
    git("add", "--all")
    git("commit", "--message", "First")
    git(*keeper)
    for steps in (2, 3):
        inputs = inputs.edit(project, steps=steps)
        sweep()

    assert "first" in gc("--yes")
    assert first < set(project.records())
    assert {record["settings"]["steps"] for record in project.records().values()} == {1, 3}


def test_in_a_shared_store_a_run_goes_when_its_last_project_lets_it_go(
    project, inputs, gc, tmp_path, monkeypatch
):
    def work_in(folder, **changes):
        monkeypatch.chdir(folder.root)
        inputs.edit(folder, store="../shared", **changes)
        sweep()
        gc("--yes")
        return {path.parent.name for path in files(tmp_path / "shared")}

    other = type(project)(shutil.copytree(project.root, tmp_path / "other"))
    common = work_in(project)
    assert work_in(other) == common
    both = work_in(project, steps=2)
    assert common < both
    assert str(other.root) in gc()

    assert work_in(other, steps=2) == both - common


def test_runs_that_no_project_is_known_to_use_stay_in_a_store_outside(
    project, inputs, gc, tmp_path
):
    inputs = inputs.edit(project, store="../shared")
    sweep()
    shutil.rmtree(tmp_path / "shared" / "projects")  # as an earlier release leaves a store
    before = files(tmp_path / "shared")
    inputs.edit(project, steps=2)

    gc("--yes")
    assert files(tmp_path / "shared") == before


def test_it_frees_a_full_disk(project, inputs, gc, monkeypatch):
    sweep("--bundle")
    inputs.edit(project, steps=2)
    shutil.rmtree(project.root / "data" / "plugins")
    for arrays in project.root.glob("data/prepared/*/"):  # as a user does first, to make room
        shutil.rmtree(arrays)
    size, flush = len(files(project.root / "runs")), os.fsync

    def flush_if_there_is_room(file):
        if len(files(project.root / "runs")) == size:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        flush(file)

    monkeypatch.setattr(os, "fsync", flush_if_there_is_room)
    gc("--yes")

    assert not project.records()


def test_a_missing_study_keeps_the_runs_that_another_had_trained_for_it(project, inputs, gc):
    sweep()
    before, twin = project.records(), shutil.copy("sweeps/mine.yaml", "sweeps/twin.yaml")
    assert cli.main(["run", "twin", "--local"]) == 0
    os.remove(twin)
    inputs.edit(project, steps=2)

    assert "--gone twin" in gc("--yes")
    assert project.records() == before
