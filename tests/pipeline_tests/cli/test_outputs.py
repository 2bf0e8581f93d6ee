"""Files that the user names for a command to write."""

import os
import subprocess
import threading
from pathlib import Path

import pytest
from stand_in import TRIAL, Inputs

from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting


def write_to(name):
    return cli.main(["run", "mine", "--local", "--csv", str(name)])


@pytest.fixture
def inputs(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", TRIAL)
    return Inputs().write(project)


def test_no_source_or_file_of_the_project_is_replaced(project, inputs, capsys):
    params = Path("params.yaml").read_text()
    others = "clicks: {source: clicks.csv}, faces: {source: photos}, "
    project.write("params.yaml", params.replace("rows: {", others + "rows: {"))
    for name in ("clicks.csv", "photos/ages.csv", "runs/notes.csv", "photo.jpg"):
        project.write(name, "mine")
    Path("link.csv").symlink_to("model.py")
    Path("same.csv").hardlink_to("clicks.csv")
    names = "clicks.csv sweeps/../clicks.csv same.csv photos/ages.csv rows.npz photo.jpg link.csv"
    names += " params.yaml dvc.yaml .gitignore .git/HEAD sweeps/mine.yaml model.py runs/notes.csv"

    for path in map(Path, names.split()):
        before = path.read_bytes()
        assert write_to(path) == 1, path
        assert path.read_bytes() == before
    assert write_to("new.parquet") == 1
    assert "is the source of clicks" in capsys.readouterr().err
    assert not project.records()


def test_links_and_modes_are_kept(project, inputs):
    secret = project.write("secret.csv", "old")
    secret.chmod(0o600)
    Path("link.csv").symlink_to(secret)
    Path("same.csv").hardlink_to(twin := project.write("twin.csv", "old"))

    assert write_to("link.csv") == write_to("same.csv") == 0

    assert Path("link.csv").is_symlink()
    assert secret.stat().st_mode & 0o777 == 0o600
    assert secret.read_text() == twin.read_text() != "old"


def test_a_pipe_and_an_open_file_are_written_through(project, inputs):
    os.mkfifo(pipe := Path("pipe"))
    heard = []
    reader = threading.Thread(target=lambda: heard.append(pipe.read_text()), daemon=True)
    reader.start()
    assert write_to(pipe) == 0
    assert pipe.is_fifo()
    reader.join()

    with project.write("all.log", "first\n").open("a") as log:
        assert write_to(f"/dev/fd/{log.fileno()}") == 0

    assert heard[0].startswith("study,run")
    assert Path("all.log").read_text() == f"first\n{heard[0]}"


def test_a_report_replaces_only_a_report_in_a_folder_that_the_user_named(project, inputs, capsys):
    own = project.write("site/runs.csv", "mine")

    assert cli.main(["report", "--out", "site"]) == 1
    assert "site/runs.csv" in capsys.readouterr().err
    assert list(own.parent.iterdir()) == [own]
    assert own.read_text() == "mine"


def test_a_new_project_has_git_ignore_only_its_own_paths(tmp_path):
    theirs = ["data/clicks.csv", "data/notes.txt", "reports/q3/index.html", "runs/first/events"]
    ours = ["data/prepared/x.json", "data/quick.txt", "reports/cpu/index.html", "sortsweep_runs/x"]
    for path in (tmp_path / name for name in theirs):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    assert cli.main(["init", str(tmp_path)]) == 0

    command = ["git", "check-ignore", *theirs, *ours]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == ours
    assert "store: sortsweep_runs" in (tmp_path / "params.yaml").read_text()
