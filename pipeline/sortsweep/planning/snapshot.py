"""What the project's studies are now, and which of their results still stand."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.parts import plugins
from sortsweep.planning import datasets
from sortsweep.planning.changes import changes_since
from sortsweep.planning.jobs import Records
from sortsweep.planning.plan import Plan
from sortsweep.planning.workspace import Workspace
from sortsweep.store import Store
from sortsweep.store.manifests import FORMAT, Manifest, ManifestCell
from sortsweep.store.records import Record
from sortsweep.studies import EVERYTHING, load_study
from sortsweep.studies.loading import name_of
from sortsweep.studies.mistakes import Mistakes
from sortsweep.studies.project import Project

log = logging.getLogger(__name__)
BARE_STORE = "only the store was read, without its project"


@dataclass(frozen=True)
class Snapshot:
    """The manifests of one profile. Nothing that shows results reads them from anywhere else."""

    profile: str
    manifests: list[Manifest]
    read: Records
    faults: list[str] = field(default_factory=list)  # why some studies could not be planned
    is_bare_store: bool = False  # read without a project, so no cell could be checked
    searches: list[str] = field(default_factory=list)  # the files in which their trials are kept

    @cached_property
    def records(self) -> dict[str, Record]:
        """Those that the manifests refer to."""
        return self.read.of(self.manifests)


def snapshot(project: Project, also: Sequence[Path] = ()) -> Snapshot:
    """Plan the studies that params.yaml lists, and any other that has been run and still exists.

    Args:
        also: More study files. With these, the data of studies that never ran is read too.
    """
    workspace, records = Workspace(project), Records(project.store)
    faults: list[str] = []
    searches: list[str] = []
    files: dict[Path, Manifest | None] = dict.fromkeys(
        p for p in (*project.studies, *also) if p.is_file()
    )
    manifests: dict[str, Manifest] = {}
    for stored in workspace.last_manifests():
        if path := file_of(stored, project):
            files[path] = stored
        elif not workspace.has_run:
            manifests[stored.study] = _unchecked(
                stored, "its study file is not in this project", records
            )

    for path, last in files.items():
        try:
            studies = [load_study(project, path)]
            data = datasets.gather(project, studies, EVERYTHING, "readable" if also else "none")
            plan = Plan(studies, project, data, records=records)
            [manifest] = plan.manifests()
            searches += plan.searches
            faults += data.faults.values()
        except UserError as error:
            faults.append(str(error))
            log.warning("%s", error.listing() if isinstance(error, Mistakes) else error)
            if last is None:
                continue
            manifest = _unreadable(last, project.shown(path), error, records)
        manifests[manifest.study] = manifest
    return Snapshot(
        project.profile.name, list(manifests.values()), records, faults, searches=searches
    )


def snapshots(project: Project) -> list[Snapshot]:
    """One for each profile of params.yaml that has been run."""
    names = [name for name in Workspace(project).profiles() if name in project.profiles]
    return [snapshot(replace(project, profile=project.profiles[name])) for name in names]


def why_out_of_date(project: Project, record: Record) -> str | None:
    """What has changed since a run was trained, unless a study still has it."""
    present = snapshots(project)
    if any(record.run in found.records for found in present):
        return None
    kind, reasons = KINDS[record.kind], []
    for found in present:
        for cell in (c for m in found.manifests if m.study == record.study for c in m.cells):
            now = next(filter(None, map(found.records.get, cell.runs)), record)
            digest = now.data["digest"] if now.data else None
            if cell.earlier_run == record.run and cell.out_of_date:
                return cell.out_of_date.rstrip(".")
            if cell.runs and not cell.unchecked:
                change = changes_since(record, kind, cell.settings, digest, {kind.replicate})
                reasons.append(change or cell.out_of_date)
    return min(filter(None, reasons), key=len, default=None) if all(reasons) else None


def snapshot_of_store(store: Store, profile: str) -> Snapshot:
    """A store by itself says what its studies were, and there is nothing to check that against."""
    records = Records(store)
    manifests = [_unchecked(each, BARE_STORE, records) for each in store.manifests(profile)]
    return Snapshot(profile, manifests, records, is_bare_store=True)


def _unchecked(stored: Manifest, why: str, records: Records) -> Manifest:
    """A stored manifest, shown as it is. One of an earlier format gets its departures here."""

    def shown(cell: ManifestCell) -> ManifestCell:
        record = next(filter(None, map(records.__getitem__, cell.runs)), None)
        if stored.format < FORMAT and record:
            facts = record.data["facts"] if record.data else {}
            cell = replace(cell, departures=KINDS[stored.kind].departures(cell.settings, facts))
        return replace(cell, unchecked=why)

    return replace(stored, cells=list(map(shown, stored.cells)), format=FORMAT)


def file_of(last: Manifest, project: Project) -> Path | None:
    sweeps = project.folder / "sweeps"
    for path in (project.folder / (last.file or ""), sweeps / f"{last.study}.yaml"):
        if path.is_file():
            return path
    # It may have moved and kept its `name`, and format 1 does not say where it was.
    return next((p for p in sorted(sweeps.glob("[!.]*.y*ml")) if name_of(p) == last.study), None)


def _unreadable(last: Manifest, file: str, error: UserError, records: Records) -> Manifest:
    named = {name for cell in last.cells for name, _ in plugins.names_in(cell.settings)}
    if isinstance(error, Mistakes) and (absent := [n for n in error.absent_plugins if n in named]):
        return _unchecked(last, f"the plug-in {absent[0]} is not on this machine", records)
    cells = [
        replace(
            cell,
            runs=[],
            search=None,
            why_missing=None,
            out_of_date=f"{file} cannot be planned now (`sortsweep plan` says why)"
            if cell.earlier_run or any(records[run] for run in cell.runs)
            else None,
        )
        for cell in last.cells
    ]
    return replace(last, cells=cells, examples=[])
