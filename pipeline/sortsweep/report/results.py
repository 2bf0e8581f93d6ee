"""Everything that one profile's manifests and records say."""

import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from sortsweep.parts.tasks import task_type
from sortsweep.parts.tasks.metrics import Metric, own_metrics
from sortsweep.planning.snapshot import Snapshot
from sortsweep.report.names import label
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult, summarise
from sortsweep.studies.model import PAPERS_TABLES
from sortsweep.text import natural_order

Item = TypeVar("Item")
Key = TypeVar("Key")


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

    @property
    def started(self) -> list[CellResult]:
        return [result for result in self.results if result.started]


@dataclass(frozen=True)
class ProfileResults:
    name: str
    studies: list[StudyResults]
    records: dict[str, Record]  # only those that a manifest refers to

    @property
    def reruns_the_papers(self) -> bool:
        """Whether it has any of the studies that ship with sortsweep for the two papers."""
        return any(
            (
                m.kind == "sorting"
                and m.table in PAPERS_TABLES
                and m.table != m.study
                and not m.extends
            )
            or m.study == m.kind not in ("sorting", "ranking")
            for m in (study.manifest for study in self.studies)
        )

    def of_kind(self, kind: str) -> list[StudyResults]:
        return [study for study in self.studies if study.manifest.kind == kind]

    def figure_records(self, figure: str) -> list[Record]:
        """The finished runs of the kind `figures` that hold this figure's data."""
        results = (result for study in self.of_kind("figures") for result in study.results)
        return [record for record in runs_of(results) if record.settings["figure"] == figure]


def load_results(snapshot: Snapshot) -> ProfileResults:
    studies = []
    for manifest in sorted(snapshot.manifests, key=lambda each: natural_order(each.study)):
        results = summarise(manifest, snapshot.records)
        if snapshot.is_bare_store:
            # Each is still unchecked, but the page's notice gives the reason for them all.
            results = [replace(r, cell=replace(r.cell, unchecked="")) for r in results]
        studies.append(StudyResults(manifest, results))
    records = snapshot.read.of([study.manifest for study in studies])
    return ProfileResults(snapshot.profile, studies, records)


def has_ended(result: CellResult) -> bool:
    return len(result.finished | result.diverged) == len(result.cell.seeds)


def runs_of(results: Iterable[CellResult]) -> list[Record]:
    """Those that have finished."""
    return [record for result in results for record in result.finished.values()]


def settings_of(result: CellResult) -> Settings:
    """A cell's settings, with those of its axes that its method ignores."""
    return result.cell.settings | result.cell.axes


def metrics_of(results: Sequence[CellResult]) -> list[Metric]:
    """What these cells are scored by, each task's first metric first."""
    cells = [result.cell.settings for result in results]
    own = {metric for cell in cells for metric in own_metrics(cell).values()}

    def fitted(metric: Metric) -> Metric:
        """A user's metric may be of any size."""
        size = max((abs(result.means.get(metric.test, 0)) for result in results), default=0) or 1
        return replace(metric, decimals=min(max(2 - math.floor(math.log10(size)), 0), 12))

    found = dict.fromkeys(m for cell in cells for m in task_type(cell).scored_by(cell))
    return [fitted(metric) if metric in own else metric for metric in found]


def selected_by(result: CellResult) -> Metric:
    return task_type(result.cell.settings).selects(result.cell.settings)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups: dict[Key, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def naming(results: Sequence[CellResult], keys: Sequence[str]) -> Callable[[CellResult], str]:
    """Names a cell by these settings. With the method among them, its row's label stands in."""
    labels = grouped(results, lambda result: result.cell.label) if "method" in keys else {}
    further = {text: varying(alike, keys) for text, alike in labels.items() if text}

    def name(result: CellResult) -> str:
        own = result.cell.label if result.cell.label in further else ""
        return " · ".join(filter(None, [own, label(settings_of(result), further.get(own, keys))]))

    return name


def by_label(results: Sequence[CellResult], keys: Sequence[str]) -> dict[str, list[CellResult]]:
    return grouped(results, naming(results, keys))


def varying(results: Sequence[CellResult], keys: Iterable[str]) -> list[str]:
    cells = list(map(settings_of, results))
    return [key for key in dict.fromkeys(keys) if len({label(c, [key]) for c in cells}) > 1]


def telling_keys(results: Sequence[CellResult], axes: Iterable[str]) -> list[str]:
    """The method, and whichever of the axes tell these cells apart."""
    return list(dict.fromkeys(["method", *varying(results, axes)]))


def mean_curve(records: Iterable[Record], metric: str) -> dict[float, float]:
    """The metric at each step, averaged over the records."""
    points = (p for record in records for p in record.curve if p.get(metric) is not None)
    steps = grouped(points, lambda point: point["step"])
    return {step: statistics.fmean(p[metric] for p in steps[step]) for step in sorted(steps)}


def compute_seconds(record: Record) -> float:
    """A run's time, less that for which other work had the core, if that is known."""
    cpu_seconds = None if record.hardware.get("gpu") else record.details.get("cpu_seconds")
    return min(record.seconds, cpu_seconds or record.seconds)


def mean_seconds(result: CellResult) -> float:
    return statistics.fmean(map(compute_seconds, result.finished.values()))


def cpu_minutes(result: CellResult) -> float | None:
    """Of one run, on average. It says little about a run on a GPU."""
    runs = (record for record in result.finished.values() if not record.hardware.get("gpu"))
    seconds = [record.details["cpu_seconds"] for record in runs if "cpu_seconds" in record.details]
    return round(statistics.fmean(seconds) / 60, 3) if seconds else None
