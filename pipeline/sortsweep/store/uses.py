"""Which runs each project that shares a store has asked for, so that none deletes another's."""

import json
import os
from collections.abc import Container
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.files import write_if_changed
from sortsweep.store.manifests import Manifest
from sortsweep.store.naming import digest
from sortsweep.store.records import DamagedFile, read_versioned

FORMAT = 1
Asked = dict[str, bool]  # by a run's name, whether it was a final run, whose weights count too


class Uses:
    """`projects/<digest>.json`, one for each project. Whoever writes holds the store's lock."""

    def __init__(self, store: Path, project: Path) -> None:
        # Relative, so that a project that moves with its store stays the same project.
        self._project = os.path.relpath(project.resolve(), store.resolve())
        self._store, self._path = store, store / "projects" / f"{digest(self._project)[:16]}.json"

    def own(self) -> Asked:
        try:
            return dict(read_versioned(self._path, FORMAT)["runs"])
        except (FileNotFoundError, DamagedFile):
            return {}

    def of_others(self) -> dict[str, Asked]:
        """By the project's folder and the file that says so. A damaged file raises UserError."""
        found = {}
        for path in sorted(set(self._path.parent.glob("[!.]*.json")) - {self._path}):
            try:
                content = read_versioned(path, FORMAT)
            except DamagedFile as error:
                raise UserError(f"{error} `sortsweep run` in its project mends it.") from error
            folder = os.path.normpath(self._store.resolve() / content["project"])
            found[f"{folder} (if that project is gone, delete {path})"] = content["runs"]
        return found

    def add(self, manifests: list[Manifest]) -> None:
        final = (run for manifest in manifests for cell in manifest.cells for run in cell.runs)
        every = (run for manifest in manifests for run in manifest.run_names())
        self._write(dict.fromkeys(every, False) | self.own() | dict.fromkeys(final, True))

    def give_up(self, runs: Container[str]) -> None:
        self._write({run: is_final for run, is_final in self.own().items() if run not in runs})

    def _write(self, runs: Asked) -> None:
        content = {"format": FORMAT, "project": self._project, "runs": runs}
        write_if_changed(self._path, json.dumps(content, sort_keys=True).encode())
