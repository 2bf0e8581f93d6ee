"""Everything that one profile's manifests and records say."""

from collections.abc import Iterable
from dataclasses import dataclass

from sortsweep.parts.tasks import task_of, task_type
from sortsweep.parts.tasks.task import Metric
from sortsweep.planning.snapshot import Snapshot
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult, summarise
from sortsweep.text import natural_order


@dataclass(frozen=True)
class StudyResults:
    manifest: Manifest
    results: list[CellResult]

    @property
    def name(self) -> str:
        return self.manifest.study

    @property
    def title(self) -> str:
        return self.manifest.title or self.name


@dataclass(frozen=True)
class Campaign:
    profile: str
    studies: list[StudyResults]
    records: dict[str, Record]  # only those that a manifest refers to

    def of_kind(self, kind: str) -> list[StudyResults]:
        return [study for study in self.studies if study.manifest.kind == kind]

    def figure_records(self, figure: str) -> list[Record]:
        """The finished runs of the kind `figures` that hold this figure's data."""
        return [
            record
            for study in self.of_kind("figures")
            for result in study.results
            for record in result.finished.values()
            if record.settings["figure"] == figure
        ]


def load_campaign(snapshot: Snapshot) -> Campaign:
    manifests = sorted(snapshot.manifests, key=lambda manifest: natural_order(manifest.study))
    records = snapshot.read.of(manifests)
    return Campaign(
        snapshot.profile, [StudyResults(m, summarise(m, records)) for m in manifests], records
    )


def compute_seconds(record: Record) -> float:
    """A run's time, less that for which other work had the core, if that is known."""
    cpu_seconds = None if record.hardware.get("gpu") else record.details.get("cpu_seconds")
    return min(record.seconds, cpu_seconds or record.seconds)


def settings_of(result: CellResult) -> Settings:
    """A cell's settings, with those of its axes that its method ignores."""
    return result.cell.settings | result.cell.axes


def metrics_of(results: Iterable[CellResult]) -> list[Metric]:
    """What the tasks of these sorting cells are scored by, each task's first metric first."""
    return list(dict.fromkeys(m for r in results for m in task_type(r.cell.settings).metrics))


def selected_by(result: CellResult) -> Metric:
    return task_of(result.cell.settings).selects
