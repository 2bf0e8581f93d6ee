"""Write the copy of the runs that DVC versions, in reports/<profile>/runs/.

The store itself is no stage's output, because DVC deletes and replaces outputs. The bundle is one.
It holds what the studies need now. `store.pulled` adds what it brings to the store.
"""

from pathlib import Path

from sortsweep.files import write_atomically
from sortsweep.planning.plan import Plan
from sortsweep.store import RECORD, WEIGHTS, Store


def write_bundle(plan: Plan) -> None:
    """Make the bundle hold the plan's records, searches and manifests, and the final weights."""
    bundle, store, manifests = Store(plan.project.reports / "runs"), plan.store, plan.manifests()
    if bundle.folder.resolve() == store.folder.resolve():
        return
    records = plan.records.of(manifests)
    final = {run for manifest in manifests for cell in manifest.cells for run in cell.runs}
    names = [*(f"{run}/{WEIGHTS}" for run in final), *(f"{run}/{RECORD}" for run in records)]
    names += [cell.tuning.log_name for cell in plan.cells if cell.tuning]
    wanted = {bundle.path(name): store.path(name) for name in names if store.path(name).is_file()}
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
    store.note_bundled(records)


def _is_copy(target: Path, source: Path) -> bool:
    if not target.is_file():
        return False
    if source.suffix == ".json":
        return target.read_bytes() == source.read_bytes()
    theirs, ours = target.stat(), source.stat()
    return theirs.st_size == ours.st_size and theirs.st_mtime_ns >= ours.st_mtime_ns
