"""The copy of the runs that DVC versions, in reports/<profile>/runs/.

The store itself is no stage's output, because DVC deletes and replaces outputs. The bundle is one.
It holds what the studies need now, and whatever it brings is added to the store, never taken away.
"""

import logging
from collections.abc import Iterable
from pathlib import Path

from sortsweep.files import write_atomically
from sortsweep.planning.plan import Plan
from sortsweep.store import Store
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.text import plural

log = logging.getLogger(__name__)


def bundle_of(project: Project) -> Store:
    return Store(project.reports / "runs")


def take_in(project: Project) -> None:
    """Add to the store what `dvc pull` or `dvc checkout` has put into the bundle."""
    bundle, store = bundle_of(project), project.store
    if not bundle.folder.is_dir() or bundle.folder.resolve() == store.folder.resolve():
        return
    new, copied = set(bundle.run_names()) - _once_held(store), 0
    for run in sorted(new):
        theirs, ours = bundle.record(run), store.record(run)
        if theirs and (ours is None or _goes_further(theirs, ours)):
            weights = bundle.weights_path(run)
            store.write_record(theirs, weights.read_bytes() if weights.is_file() else None)
            copied += 1
    others = list(bundle.folder.glob("searches/[!.]*.json"))
    if not project.is_dvc_copy:
        others += bundle.folder.glob("manifests/*/[!.]*.json") if copied else []
    for path in others:
        target = store.folder / path.relative_to(bundle.folder)
        if not target.is_file():
            write_atomically(target, path.read_bytes())
    held = filter(None, map(store.record, new))
    _note_held(store, (record.run for record in held if record.outcome != "stopped"))
    if copied:
        log.info("Added %s from %s.", plural(copied, "run"), project.shown(bundle.folder))


def write(project: Project, plan: Plan) -> None:
    """Make the bundle hold the plan's records, searches and manifests, and the final weights."""
    bundle, store, manifests = bundle_of(project), project.store, plan.manifests()
    if bundle.folder.resolve() == store.folder.resolve():
        return
    records = plan.records.of(manifests)
    final = {run for manifest in manifests for cell in manifest.cells for run in cell.runs}
    sources = [*map(store.weights_path, final), *map(store.record_path, records)]
    sources += [cell.tuning.log_path for cell in plan.cells if cell.tuning]
    wanted = {bundle.folder / p.relative_to(store.folder): p for p in sources if p.is_file()}
    for target, source in wanted.items():
        if not _is_copy(target, source):
            write_atomically(target, source.read_bytes())
    for manifest in manifests:
        bundle.write_manifest(manifest)
    kept = {*wanted, *(bundle.manifest_path(m.profile, m.study) for m in manifests)}
    for path in [path for path in bundle.folder.rglob("*") if path.is_file() and path not in kept]:
        path.unlink()
    for folder in bundle.folder.glob("*/"):
        if not any(folder.iterdir()):
            folder.rmdir()
    _note_held(store, (run for run, record in records.items() if record.outcome != "stopped"))


def forget(store: Store, runs: Iterable[str]) -> None:
    """Let a bundle bring these runs back."""
    _write_held(store, _once_held(store) - set(runs))


def _goes_further(theirs: Record, ours: Record) -> bool:
    """A run that halving stopped here may have been continued there."""
    return ours.outcome == "stopped" and len(theirs.curve) > len(ours.curve)


def _is_copy(target: Path, source: Path) -> bool:
    if not target.is_file():
        return False
    if source.suffix == ".json":
        return target.read_bytes() == source.read_bytes()
    theirs, ours = target.stat(), source.stat()
    return theirs.st_size == ours.st_size and theirs.st_mtime_ns >= ours.st_mtime_ns


def _once_held(store: Store) -> set[str]:
    """A run that was deleted from the store is to be trained again, not copied back."""
    path = store.folder / ".bundled"
    return set(path.read_text().split()) if path.is_file() else set()


def _note_held(store: Store, runs: Iterable[str]) -> None:
    _write_held(store, _once_held(store) | set(runs))


def _write_held(store: Store, runs: set[str]) -> None:
    if runs != _once_held(store):
        write_atomically(store.folder / ".bundled", "\n".join(sorted(runs)).encode())
