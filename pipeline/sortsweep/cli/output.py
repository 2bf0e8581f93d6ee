"""Write a file that the user has named. It must be none of the project's, and no input."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from sortsweep.data.options import DOWNLOAD, MLXTEND
from sortsweep.errors import UserError
from sortsweep.files import write_atomically
from sortsweep.studies.project import Project

CSV = ("", ".csv", ".txt", ".dat", ".out")
_OWN = "params.yaml dvc.yaml dvc.lock .gitignore .dvcignore .git .dvc sweeps mlflow.db* mlruns"
_OWN += " data/prepared data/downloads data/manifests data/plugins reports/*/runs"


class Output:
    """Made before the work, so that a refusal costs nothing.

    Args:
        suffixes: Those that suit the content. Another promises a format that would not be kept,
            and may be that of code, a study or an image.
        inputs: The files and folders that the command reads, beside the project's sources.
    """

    def __init__(
        self,
        path: Path,
        project: Project | None,
        suffixes: tuple[str, ...] = CSV,
        inputs: Iterable[Path] = (),
    ) -> None:
        self.path, real = path, path.resolve()
        if path.is_dir():
            raise UserError(f"{path} is a folder. Name a file.")
        roles = dict.fromkeys(inputs, "this command reads") | (_roles(project) if project else {})
        for other, role in roles.items():
            # A source may be the very folder that holds the project, where new files are welcome.
            is_around = project and project.folder.resolve().is_relative_to(other.resolve())
            is_inside = real.is_relative_to(other.resolve()) and (real.exists() or not is_around)
            if is_inside or (real.exists() and other.exists() and real.samefile(other)):
                raise UserError(f"Writing {path} would change {other}, which {role}. Name another.")
        for name in (path, real) if real.is_file() else (path,):
            if name.suffix.lower() not in suffixes and not self._is_stream:
                raise UserError(f"{name} must end in {' or '.join(filter(None, suffixes[:3]))}.")
        if path.exists() and not os.access(path, os.W_OK):
            raise UserError(f"Cannot write {path}: it is read-only.")

    @property
    def _is_stream(self) -> bool:
        """/dev/stdout may stand for a file that the shell holds open, and has already begun."""
        named = os.path.abspath(self.path).startswith(("/dev/std", "/dev/fd/", "/proc/"))
        return named or (self.path.exists() and not self.path.is_file())

    def write(self, content: bytes) -> None:
        status = self.path.stat() if self.path.exists() else None
        # Replacing a file would cut its other links, and take it from its owner.
        if status and (self._is_stream or status.st_nlink > 1 or status.st_uid != os.geteuid()):
            try:
                with self.path.open("ab" if self._is_stream else "wb") as file:
                    file.write(content)
            except OSError as error:
                raise UserError(f"Cannot write {self.path}: {error.strerror}.") from error
        else:
            mode = stat.S_IMODE(status.st_mode) if status else None
            write_atomically(self.path.resolve(), content, mode)


def _roles(project: Project) -> dict[Path, str]:
    folders = {project.folder, project.main_folder}
    names = _OWN.split()
    for profile in project.profiles:
        names += [
            f"data/{profile}.txt",
            f"reports/{profile}/cells.csv",
            f"reports/{profile}/runs.csv",
        ]
    own = [path for folder in folders for name in names for path in folder.glob(name)]
    roles = dict.fromkeys([*own, project.store.folder], "belongs to the project")
    named = [(name, o["source"]) for p in project.profiles.values() for name, o in p.data.items()]
    for name, source in [*named, ("the built-in data sets", os.environ.get("SORTSWEEP_DATA"))]:
        if source and source not in (DOWNLOAD, MLXTEND):
            roles |= {f / Path(source).expanduser(): f"is the source of {name}" for f in folders}
    return roles
