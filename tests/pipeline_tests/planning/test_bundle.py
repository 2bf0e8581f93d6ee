"""The copy of the runs that DVC versions adds to a store, and never takes from it."""

import json
import shutil
from pathlib import Path

import pytest
from stand_in import TRIAL, Inputs, makers_of

from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.studies.project import load_project


def sweep():
    assert cli.main(["run", "mine", "--bundle", "--local", "--no-track"]) == 0


def bundled(project):
    return {path.parent.name for path in project.root.glob("reports/quick/runs/*/record.json")}


@pytest.fixture
def inputs(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    shutil.rmtree(project.root / "sweeps")  # the shipped studies need profiles that this lacks
    written = Inputs().write(project)
    sweep()
    return written


def test_the_bundle_follows_the_study_while_the_store_keeps_everything(project, inputs):
    first = bundled(project)
    inputs.edit(project, steps=2)
    sweep()

    assert len(first) == len(bundled(project)) == 4
    assert set(project.records()) == first | bundled(project) != first


def test_a_lost_store_comes_back_and_a_run_that_was_deleted_is_trained_again(project, inputs):
    records = project.records()
    shutil.rmtree(project.root / "runs")

    sweep()
    assert project.records() == records

    shutil.rmtree(project.root / "runs" / (deleted := min(records)))
    assert [job.run for job in project.train(Path("mine"))[1]] == [deleted]


@pytest.mark.parametrize("command", ["status", "runs", "report", "gc", "plan mine --json"])
def test_a_command_that_looks_shows_pulled_runs_and_writes_nothing(
    project, inputs, capsys, command
):
    capsys.readouterr()
    assert cli.main(command.split()) == 0
    before = capsys.readouterr().out
    shutil.rmtree(project.root / "runs")

    assert cli.main(command.split()) == 0
    assert capsys.readouterr().out == before
    assert not (project.root / "runs").exists()


@pytest.mark.parametrize("name", ["weights.pt", "record.json"])
@pytest.mark.parametrize("has_digest", [True, False])
def test_a_damaged_store_is_mended_from_the_bundle(project, inputs, name, has_digest):
    for path in [] if has_digest else project.root.glob("**/record.json"):
        record = json.loads(path.read_text())
        path.write_text(json.dumps({key: x for key, x in record.items() if key != "weights"}))
    whole = {path: path.read_bytes() for path in project.root.glob(f"**/{name}")}
    cut, lost = sorted(project.root.glob(f"runs/*/{name}"))[:2]
    cut.write_bytes(whole[cut][:100])
    if name == "weights.pt":
        lost.unlink()

    sweep()

    assert {path: path.read_bytes() for path in whole} == whole


def test_a_record_is_never_shared_with_the_weights_of_another_clone(
    project, inputs, tmp_path, monkeypatch
):
    other = shutil.copytree(project.root, tmp_path / "other", ignore=shutil.ignore_patterns("runs"))
    with monkeypatch.context() as patch:
        patch.chdir(other)
        sweep()
    bundle = project.root / "reports" / "quick" / "runs"
    shutil.copytree(other / "reports/quick/runs", bundle, dirs_exist_ok=True)  # as `dvc pull` does

    sweep()

    makers = [*makers_of(bundle), *makers_of(project.root / "runs")]
    assert makers == [(str(project.root), str(project.root))] * 8


def test_a_damaged_record_is_not_taken_in(project, inputs, caplog):
    damaged = min(project.records())
    shutil.rmtree(project.root / "runs")
    project.write(f"reports/quick/runs/{damaged}/record.json", "{")

    load_project(project.root).store.take_in(with_manifests=True)

    assert set(project.records()) == bundled(project) - {damaged}
    assert "is damaged" in caplog.text
