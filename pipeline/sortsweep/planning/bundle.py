"""Write the copy of the runs that DVC versions, in reports/<profile>/runs/.

The store itself is no stage's output, because DVC deletes and replaces outputs. The bundle is one.
It holds what the studies need now. `store.pulled` adds what it brings to the store.
"""

import logging
from pathlib import Path

from sortsweep.files import write_if_changed
from sortsweep.planning.plan import Plan
from sortsweep.planning.snapshot import snapshot
from sortsweep.planning.workspace import Workspace
from sortsweep.store import RECORD, SEARCHES, WEIGHTS, Store, manifest_name
from sortsweep.text import plural

log = logging.getLogger(__name__)


def write_bundle(plan: Plan) -> None:
    """Make the bundle hold the records, searches, manifests and final weights of the report."""
    bundle, store, manifests = Store(plan.project.reports / "runs"), plan.store, plan.manifests()
    if bundle.folder.resolve() == store.folder.resolve():
        return
    searches, planned = set(plan.searches), {manifest.study for manifest in manifests}
    if set(Workspace(plan.project).studies()) - planned:  # they were run by hand
        shown = snapshot(plan.project)
        manifests += [manifest for manifest in shown.manifests if manifest.study not in planned]
        searches.update(shown.searches)
    for study in sorted(
        {*bundle.studies(plan.project.profile.name)} - {m.study for m in manifests}
    ):
        log.warning("%s leaves the shared results, since its file is not in this project.", study)
    records = plan.records.of(manifests)
    final = {run for manifest in manifests for cell in manifest.cells for run in cell.runs}
    lost = []
    for run, record in records.items():
        weights = store.own_weights(record) if run in final else None
        bundle.copy_run(record, weights)
        if run in final and not weights and (record.weights or store.weights_path(run).exists()):
            lost.append(run[:12])
    if lost:
        log.warning(
            "%s, such as %s, will be shared without weights, which are missing or damaged. "
            "Delete a run's folder to train it again.",
            *(plural(len(lost), "run"), lost[0]),
        )
    for name in searches.intersection(store.names(SEARCHES)):
        write_if_changed(bundle.path(name), store.path(name).read_bytes())
    for manifest in manifests:
        bundle.write_manifest(manifest)
    kept = {*searches, *(manifest_name(m.profile, m.study) for m in manifests)}
    kept |= {f"{run}/{file}" for run in records for file in (RECORD, WEIGHTS)}
    for path in list(filter(Path.is_file, bundle.folder.rglob("*"))):
        if str(path.relative_to(bundle.folder)) not in kept:
            path.unlink()
    for folder in bundle.folder.glob("*/"):
        if not any(folder.iterdir()):
            folder.rmdir()
    store.note_bundled(records)
