"""A project's store, together with the runs that `dvc pull` has brought for it."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path, PurePath

from sortsweep.files import write_atomically
from sortsweep.store import MANIFESTS, RECORD, SEARCHES, WEIGHTS, Store
from sortsweep.text import plural

log = logging.getLogger(__name__)


class ProjectStore(Store):
    """It reads a pulled file where it lies, in its bundle, until a sweep takes it in.

    The file `.bundled` lists the runs that both the store and a bundle have held. If the store
    lacks one of those, the user deleted it so that it is trained again.
    """

    def __init__(self, folder: Path, bundles: Sequence[Path]) -> None:
        super().__init__(folder)
        self._own = Store(folder)
        self._bundles = [Store(path) for path in bundles if path.resolve() != folder.resolve()]

    def path(self, name: str) -> Path:
        return self._pulled.get(name) or self.folder / name

    def names(self, pattern: str) -> list[str]:
        pulled = (name for name in self._pulled if PurePath(name).match(pattern))
        return sorted({*super().names(pattern), *pulled})

    def take_in(self, *, with_manifests: bool) -> None:
        """Copy what was pulled into the store. The caller holds the lock."""
        self.__dict__.pop("_pulled", None)  # another sweep may have had the lock meanwhile
        runs = [name.partition("/")[0] for name in self._pulled if name.endswith(f"/{RECORD}")]
        for record in filter(None, map(self.record, runs)):
            self.write_record(record, self.load_state(record.run, weights_of=record.run))
        for name, source in self._pulled.items():
            if PurePath(name).match(SEARCHES) or (
                with_manifests and PurePath(name).match(MANIFESTS)
            ):
                write_atomically(self.folder / name, source.read_bytes())
        self._pulled.clear()
        self.note_bundled(run for bundle in self._bundles for run in bundle.run_names())
        if runs:
            log.info("Added %s that DVC had pulled.", plural(len(runs), "run"))

    def note_bundled(self, runs: Iterable[str]) -> None:
        """A run that halving has stopped is left out, since a bundle may bring more of it."""
        held = filter(None, map(self._own.record, set(runs) - self._bundled()))
        self._write_bundled(self._bundled() | {r.run for r in held if r.outcome != "stopped"})

    def forget_bundled(self, runs: Iterable[str]) -> None:
        """Let a bundle bring these runs back."""
        self._write_bundled(self._bundled() - set(runs))

    @cached_property
    def _pulled(self) -> dict[str, Path]:
        """By its name in the store, each file of a bundle that the store has yet to take in."""
        found: dict[str, Path] = {}
        bundled = self._bundled()
        for bundle in self._bundles:
            runs = [run for run in bundle.run_names() if run not in bundled]
            runs = [run for run in runs if self._gains_from(bundle, run)]
            others = bundle.names(SEARCHES) + (bundle.names(MANIFESTS) if runs else [])
            names = [f"{run}/{file}" for run in runs for file in (RECORD, WEIGHTS)]
            names += [name for name in others if not (self.folder / name).is_file()]
            found |= {name: bundle.path(name) for name in names}
        return found

    def _gains_from(self, bundle: Store, run: str) -> bool:
        theirs, ours = bundle.record(run), self._own.record(run)
        if theirs is None or ours is None:
            return theirs is not None
        # A run that halving stopped here may have been continued there.
        return ours.outcome == "stopped" and len(theirs.curve) > len(ours.curve)

    def _bundled(self) -> set[str]:
        path = self.folder / ".bundled"
        return set(path.read_text().split()) if path.is_file() else set()

    def _write_bundled(self, runs: set[str]) -> None:
        if runs != self._bundled():
            write_atomically(self.folder / ".bundled", "\n".join(sorted(runs)).encode())
