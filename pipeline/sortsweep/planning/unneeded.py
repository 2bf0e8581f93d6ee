"""Find what can be shown to be unneeded in the store. Whatever is in doubt is kept."""

import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from sortsweep.data.options import DOWNLOAD, MLXTEND
from sortsweep.errors import UserError
from sortsweep.planning import datasets
from sortsweep.planning.jobs import Records
from sortsweep.planning.plan import Plan
from sortsweep.planning.snapshot import file_of
from sortsweep.planning.tuning import shortened
from sortsweep.planning.versions import other_versions
from sortsweep.planning.workspace import Workspace
from sortsweep.store import Store
from sortsweep.store.records import Record
from sortsweep.store.uses import Uses
from sortsweep.studies import EVERYTHING, Cell, Study, load_study
from sortsweep.studies.project import Project


@dataclass
class Unneeded:
    """
    Attributes:
        runs: Those that nothing needs.
        weights: Tuning runs whose weights nothing needs. A search reads only their records.
        kept: Why each other run stays, although no study here has it now.
        given_up: The runs that this project does not need, whether or not another does.
    """

    runs: list[str] = field(default_factory=list)
    weights: list[str] = field(default_factory=list)
    kept: dict[str, str] = field(default_factory=dict)
    given_up: set[str] = field(default_factory=set)


class _Needs:
    """What the project asks for: runs by name, and by their settings where it cannot name them."""

    def __init__(self, project: Project, records: Records) -> None:
        self.is_final: dict[str, bool] = {}
        self.studies: set[str] = set()
        self._unnamed: list[tuple[str, Study, Cell]] = []
        self._unread: list[str] = []
        for profiled, study in _studies(project):
            self._add_by_name(profiled, study, records)
        for name, version in other_versions(project):
            self._add_by_settings(name, version)
        project.find_plugins()

    def doubt_about(self, record: Record, *, only_if_final: bool) -> str | None:
        if self._unread:
            return self._unread[0]
        for why, study, cell in self._unnamed:
            if _may_have(study, cell, record, only_if_final):
                return why
        return None

    def _add_by_name(self, project: Project, study: Study, records: Records) -> None:
        self.studies.add(study.name)
        data = datasets.gather(project, [study], EVERYTHING, "readable")
        plan = Plan([study], project, data, with_history=False, records=records)
        has_run = study.name in Workspace(project).studies()
        for cell in plan.cells:
            need, why = study.kind.data(cell.settings), f"the search of {study.name} is not over"
            if cell.cell.skipped:
                why = f"{study.name} only skips their cells"
            elif need and not cell.data:
                source = datasets.options(project, need)["source"]
                if has_run and need not in data.faults and source not in (DOWNLOAD, MLXTEND):
                    raise UserError(f"{study.file}: the data set {need.name} is not at {source}.")
                why = data.faults.get(need, f"the data set {need.name} is not prepared").rstrip(".")
            self._unnamed += [] if cell.finals else [(why, study, cell.cell)]
        [manifest] = plan.manifests()
        self.is_final = dict.fromkeys(manifest.run_names(), False) | self.is_final
        self.is_final |= {run: True for cell in manifest.cells for run in cell.runs}

    def _add_by_settings(self, name: str, version: Project | None) -> None:
        """Its data may not be in git, so its runs cannot be named."""
        try:
            studies = [study for _, study in _studies(version)] if version else None
        except UserError:
            studies = None
        if studies is None:
            self._unread.append(f"git's {name} may need them, and its studies cannot be read")
        why = f"git's {name} has their settings"
        self._unnamed += [(why, study, cell) for study in studies or [] for cell in study.cells]


def find_unneeded(
    project: Project, gone: Collection[str], registered: Callable[[], Collection[str]]
) -> Unneeded:
    """
    Args:
        gone: Studies that the user has deleted for good.
        registered: Gives the runs whose models are in MLflow's registry. It is slow, so it is
            called only for a run that would otherwise go.
    """
    store = Store(project.store.folder)  # without what DVC has pulled
    records, uses = Records(store), Uses(store.folder, project.main_folder)
    try:
        needs, own, others = _Needs(project, Records(project.store)), uses.own(), uses.of_others()
    except UserError as error:
        raise UserError(f"{error}\nThe runs that are needed are unknown, so all stay.") from error
    is_private = store.folder.resolve().is_relative_to(project.main_folder.resolve())
    last_had: dict[str, list[str | None]] = {}  # by a run, the studies that had it when they ran
    for profile in project.profiles.values():
        for last in Workspace(replace(project, profile=profile)).last_manifests():
            for run in last.run_names():
                last_had.setdefault(run, []).append(last.study)

    def own_reason(run: str, is_tuning: bool) -> str | None:
        if (record := records[run]) is None:
            return "they are unfinished, or their records are damaged"
        if run not in own and not is_private:
            return "the store may be shared, and this project is not known to have used them"
        for study in [*last_had.get(run, []), *([] if is_tuning else [record.study])]:
            if study not in (*needs.studies, *gone):
                return f"{study} is not here (if you deleted it, give --gone {study})"
        if doubt := needs.doubt_about(record, only_if_final=is_tuning):
            return doubt
        return "their models are in MLflow's registry" if run in registered() else None

    found = Unneeded()
    # Other folders that a user keeps in the store are not ours to delete.
    folders = (path.name for path in store.folder.glob("*/"))
    for run in sorted(name for name in folders if re.fullmatch("[0-9a-f]{64}", name)):
        is_tuning = run in needs.is_final
        if is_tuning and (needs.is_final[run] or not store.weights_path(run).is_file()):
            continue
        if not (reason := own_reason(run, is_tuning)) and not is_tuning:
            found.given_up.add(run)
        users = [p for p, asked in others.items() if run in asked and asked[run] >= is_tuning]
        if reason or users:
            found.kept[run] = f"they are used by {users[0]}" if users else str(reason)
        else:
            (found.weights if is_tuning else found.runs).append(run)
    return found


def _studies(project: Project) -> Iterator[tuple[Project, Study]]:
    """In every profile: those that are listed, that lie in sweeps/, or that have been run."""
    in_sweeps = sorted((project.folder / "sweeps").glob("[!.]*.y*ml"))
    for profile in project.profiles.values():
        profiled = replace(project, profile=profile)
        lasts = Workspace(profiled).last_manifests()
        elsewhere: list[Path] = list(filter(None, (file_of(last, profiled) for last in lasts)))
        for path in dict.fromkeys([*project.studies, *in_sweeps, *elsewhere]):
            yield profiled, load_study(profiled, path)


def _may_have(study: Study, cell: Cell, record: Record, only_if_final: bool) -> bool:
    """Whether the run could be one of the cell's, on any data, code and seed."""
    kind, free = study.kind, set(cell.search.space if cell.search else ())
    if record.kind not in (kind.name, "examples"):
        return False
    seed = record.settings.get(kind.replicate)
    if only_if_final and seed not in cell.seeds:
        return False
    options = [cell.settings]
    if cell.search and seed == cell.search.seed:
        options.append(shortened(cell.search, kind, cell.searched_settings))
    return any(
        all(record.settings.get(key, x) == x for key, x in wanted.items() if key not in free)
        for wanted in options
    )
