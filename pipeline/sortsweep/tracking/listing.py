"""What MLflow should show of each study: its runs, their names and their parents."""

import colorsys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.snapshot import snapshots
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import Manifest
from sortsweep.store.naming import digest
from sortsweep.store.progress import RunProgress, running_now
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult, summarise
from sortsweep.studies.project import Project
from sortsweep.text import describe, setting_text
from sortsweep.tracking.description import description
from sortsweep.tracking.tags import COLOR, DESCRIPTION
from sortsweep.tracking.views import saved_views

_FORMAT = 1  # raise it when the same listing is to be logged in another way
Role = Literal["final", "tuning", "superseded", "unlisted", "unfinished", "dvc_exp"]


@dataclass(frozen=True)
class Parent:
    """An MLflow run that gathers others: a cell with its means, or a group."""

    key: str
    name: str
    role: Literal["cell", "group"]
    tags: dict[str, str] = field(default_factory=dict)
    settings: Settings = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)


def group(name: str) -> Parent:
    return Parent(name, name, "group")


@dataclass(frozen=True)
class ListedRun:
    """A run that has a record, or is training, or both."""

    name: str
    role: Role
    parent: Parent | None
    record: Record | None
    progress: RunProgress | None = None
    tags: dict[str, str] = field(default_factory=dict)
    has_model: bool = False


@dataclass
class Listing:
    """One study, in all its profiles.

    Attributes:
        runs: By the run's name in the store.
        experiment_tags: Its description and saved views. Empty if the study is gone.
    """

    runs: dict[str, ListedRun] = field(default_factory=dict)
    cells: list[Parent] = field(default_factory=list)
    experiment_tags: dict[str, str] = field(default_factory=dict)

    def state(self, salt: str) -> str:
        """It changes whenever MLflow has to, but for the curves of the runs in training."""
        entries = {
            run: [
                *(entry.name, entry.role, entry.parent and entry.parent.key, entry.tags),
                *(entry.record and version(entry.record), bool(entry.progress), entry.has_model),
            ]
            for run, entry in self.runs.items()
        }
        cells = [[cell.key, cell.name, cell.tags] for cell in self.cells]
        return digest([_FORMAT, salt, entries, cells, self.experiment_tags])[:16]


def version(record: Record) -> str:
    """A record changes when a stopped trial goes on, or when it is deleted and trained again."""
    return f"{record.finished_at} {record.seconds:.3f}"


def _name_by_settings(settings: Settings) -> str:
    """For a run that no cell accounts for."""
    keys = ("task", "method", "scorer", "n", "steepness", "lr", "seed", "fold")
    return describe({key: settings[key] for key in keys if key in settings})


def listings(project: Project) -> dict[str, Listing]:
    """By study. A copy that DVC made for an experiment lists only the runs of its own tables."""
    store = project.store
    # Before the records, so that a run that ends meanwhile is in one of the two.
    running = {each.run: each for each in running_now(store) if each.curve}
    present = snapshots(project)
    manifests = [manifest for snapshot in present for manifest in snapshot.manifests]
    records = {run: record for snapshot in present for run, record in snapshot.records.items()}
    by_study: dict[str, list[Manifest]] = {}
    for manifest in manifests:
        by_study.setdefault(manifest.study, []).append(manifest)
    found = {study: _listing(project, each, records, running) for study, each in by_study.items()}
    if project.is_dvc_copy:
        return found

    listed = {run for manifest in manifests for run in manifest.run_names()}
    for run in sorted({*store.run_names(), *running} - listed):
        record, progress = store.record(run), running.get(run)
        source = record or progress
        if source and source.study and source.kind != "examples":
            name = _name_by_settings(source.settings) or run[:12]
            replaced = any(
                _has_run_like(source.settings, m) for m in by_study.get(source.study, [])
            )
            role: Role = "superseded" if replaced and not progress else "unlisted"
            entry = ListedRun(f"{role} {name}", role, group(f"{role} runs"), record, progress)
            found.setdefault(source.study, Listing()).runs[run] = entry
    return found


def _has_run_like(settings: Settings, manifest: Manifest) -> bool:
    """Whether the study asks for these very settings, so that only code or data can differ."""
    seed = {manifest.replicate: settings.get(manifest.replicate)}
    return any(
        seed[manifest.replicate] in cell.seeds and cell.settings | seed == settings
        for cell in manifest.cells
    )


def _listing(
    project: Project,
    manifests: list[Manifest],
    records: Mapping[str, Record],
    running: Mapping[str, RunProgress],
) -> Listing:
    listing = Listing()
    begun = [
        manifest
        for manifest in manifests
        if _has_begun(manifest.run_names(), records, running)
        or any(cell.out_of_date for cell in manifest.cells)
    ]
    for manifest in begun:
        varying = _varying_axes(manifest)
        planned = (result for result in summarise(manifest, records) if not result.cell.skipped)
        for index, result in enumerate(planned):
            cell = result.cell
            label = describe({key: cell.axes[key] for key in varying if key in cell.axes})
            label = " ".join([manifest.profile] * (len(begun) > 1) + [label or manifest.study])
            tags = {"profile": manifest.profile, "cell": label, COLOR: _color(index)}
            for trial in cell.search.trials if cell.search else []:
                if _has_begun([trial.run], records, running):
                    name = f"tuning {label} {describe(trial.values)}"
                    now = records.get(trial.run), running.get(trial.run)
                    entry = ListedRun(name, "tuning", group("tuning runs"), *now, tags)
                    listing.runs.setdefault(trial.run, entry)

            parent = None
            if _has_begun(cell.runs, records, running) and not KINDS[manifest.kind].supporting:
                listing.cells.append(parent := _cell_parent(manifest, result, tags))
            for seed, run in zip(cell.seeds, cell.runs, strict=False):
                if _has_begun([run], records, running):
                    name = f"{label} {manifest.replicate}={seed}"
                    has_model = run in records and project.store.weights_path(run).is_file()
                    now = records.get(run), running.get(run)
                    listing.runs[run] = ListedRun(name, "final", parent, *now, tags, has_model)

    axes = list(dict.fromkeys(key for manifest in begun for key in _varying_axes(manifest)))
    cells = [cell for manifest in begun for cell in manifest.cells if not cell.skipped]
    listing.experiment_tags = {DESCRIPTION: description(manifests[0], begun, records)}
    listing.experiment_tags |= saved_views(KINDS[manifests[0].kind], cells, axes)
    return listing


def _color(index: int) -> str:
    """Of a cell. Steps of the golden angle keep the first few hues far apart."""
    channels = colorsys.hsv_to_rgb((0.58 + 0.382 * index) % 1, 0.75, 0.8 - 0.2 * (index // 5 % 2))
    return "#" + bytes(round(255 * channel) for channel in channels).hex()


def _varying_axes(manifest: Manifest) -> list[str]:
    """The axes on which the cells that are not skipped differ."""
    cells = [cell for cell in manifest.cells if not cell.skipped]
    return [key for key in manifest.axes if len({setting_text(c.axes.get(key)) for c in cells}) > 1]


def _has_begun(
    runs: Iterable[str], records: Mapping[str, Record], running: Mapping[str, RunProgress]
) -> bool:
    return any(run in records or run in running for run in runs)


def _cell_parent(manifest: Manifest, result: CellResult, tags: dict[str, str]) -> Parent:
    cell = result.cell
    about = {"status": result.status, f"{manifest.replicate}s": result.count()}
    unchecked = cell.unchecked and f"not checked, since {cell.unchecked}"
    about["remarks"] = "; ".join(filter(None, [unchecked, result.reason]))[:1000] or "none"
    return Parent(
        # MLflow never changes a parameter, so a cell that changes gets a new parent.
        key=digest([manifest.profile, cell.axes, cell.settings, cell.runs])[:16],
        name=tags["cell"],
        role="cell",
        tags=tags | about,
        settings=cell.settings,
        metrics={
            f"{metric}_{name}": float(f"{value:.7g}")  # the UI shows every digit
            for name, values in (("mean", result.means), ("std", result.deviations))
            for metric, value in values.items()
        },
    )
