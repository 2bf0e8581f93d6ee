"""A project's store, together with the runs that `dvc pull` has brought for it."""

import json
import logging
import shutil
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import product
from pathlib import Path, PurePath

from sortsweep.files import write_atomically
from sortsweep.store import MANIFESTS, RECORD, SEARCHES, WEIGHTS, Store
from sortsweep.store.records import Record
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

    def own_weights(self, record: Record) -> Path | None:
        stores = (self._own, *self._bundles)
        return next(filter(None, (store.own_weights(record) for store in stores)), None)

    def take_in(self, *, with_manifests: bool) -> None:
        """Copy what was pulled into the store, and mend it from that. The caller holds the lock."""
        self.__dict__.pop("_pulled", None)  # another sweep may have had the lock meanwhile
        runs = [name.partition("/")[0] for name in self._pulled if name.endswith(f"/{RECORD}")]
        for record in filter(None, map(self.record, runs)):
            self._own.copy_run(record, self.own_weights(record))
        for bundle in self._bundles:
            self._mend_from(bundle)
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

    def delete(self, runs: Sequence[str]) -> None:
        """From the bundles too. Only a later `dvc pull` or `dvc checkout` brings them back."""
        for run, store in product(runs, (*self._bundles, self._own)):
            store.record_path(run).unlink(missing_ok=True)  # first, so that no half run counts
            store.failure_path(run).unlink(missing_ok=True)
            if (store.folder / run).is_dir():
                shutil.rmtree(store.folder / run)
        self._write_bundled(self._bundled() - set(runs))  # last: the disk may have been full

    def _mend_from(self, bundle: Store) -> None:
        """Where the store has lost a run's weights, take the bundle's, with their own record."""
        for name in bundle.names(f"*/{WEIGHTS}"):
            ours = self._own.record(name.partition("/")[0])
            if ours and not self._own.own_weights(ours):
                records = filter(None, [ours, bundle.record(ours.run)])
                for record in [each for each in records if bundle.own_weights(each)][:1]:
                    self._own.copy_run(record, bundle.path(name))
                    log.warning("Run %s had lost its weights, and is mended.", ours.run[:12])

    @cached_property
    def _pulled(self) -> dict[str, Path]:
        """By its name in the store, each file of a bundle that the store has yet to take in."""
        found: dict[str, Path] = {}
        deleted = self._bundled() - set(self._own.run_names())
        for bundle in self._bundles:
            runs = [run for run in bundle.run_names() if run not in deleted]
            runs = [run for run in runs if self._gains_from(bundle, run)]
            others = bundle.names(SEARCHES) + (bundle.names(MANIFESTS) if runs else [])
            names = [f"{run}/{file}" for run in runs for file in (RECORD, WEIGHTS)]
            names += [name for name in others if not _is_json(self.folder / name)]
            found |= {name: bundle.path(name) for name in names}
        return found

    def _gains_from(self, bundle: Store, run: str) -> bool:
        ours = self._own.record(run)
        # A run that halving stopped here may have been continued there.
        theirs = bundle.record(run) if ours is None or ours.outcome == "stopped" else None
        return theirs is not None and (ours is None or len(theirs.curve) > len(ours.curve))

    def _bundled(self) -> set[str]:
        path = self.folder / ".bundled"
        return set(path.read_text().split()) if path.is_file() else set()

    def _write_bundled(self, runs: set[str]) -> None:
        if runs != self._bundled():
            write_atomically(self.folder / ".bundled", "\n".join(sorted(runs)).encode())


def _is_json(path: Path) -> bool:
    try:
        return bool(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return False
