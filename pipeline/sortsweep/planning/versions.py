"""The project as git's other branches, its tags and its stash have it."""

import shutil
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.studies.project import Project, load_project

_STUDIES_AND_CODE = (".yaml", ".yml", ".py")


def other_versions(project: Project) -> Iterator[tuple[str, Project | None]]:
    """Each with its name in git, in a temporary folder. None if its params.yaml cannot be read."""
    folder = project.main_folder
    if not any((above / ".git").exists() for above in (folder, *folder.parents)):
        return
    layout = "--format=%(HEAD)%(refname:short)"
    refs = _git(folder, "for-each-ref", layout, "refs/heads", "refs/tags", "refs/stash")
    names = [line[1:] for line in refs.splitlines() if not line.startswith("*")]
    names += _git(folder, "stash", "list", "--format=%gd").splitlines()[1:]
    for name in names:
        if not _git(folder, "ls-tree", name, "params.yaml"):
            continue
        with tempfile.TemporaryDirectory() as copy:
            _export(folder, name, Path(copy))
            try:
                version = replace(load_project(Path(copy)), main_folder=folder, store=project.store)
            except UserError:
                version = None
            yield name, version


def _git(folder: Path, *arguments: str) -> str:
    if not shutil.which("git"):
        raise UserError("git is not installed, so the project's other branches cannot be read.")
    done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise UserError(f"git cannot read the project's other branches: {done.stderr.strip()}")
    return done.stdout


def _export(folder: Path, name: str, copy: Path) -> None:
    with (
        subprocess.Popen(["git", "archive", name], cwd=folder, stdout=subprocess.PIPE) as git,
        tarfile.open(fileobj=git.stdout, mode="r|") as archive,
    ):
        for member in archive:
            if member.isfile() and member.name.endswith(_STUDIES_AND_CODE):
                archive.extract(member, copy, filter="data")
