"""The one way to compare cells: by their differences, paired by seed or fold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from sortsweep.parts.tasks.metrics import Metric
from sortsweep.parts.tasks.ordering import WHOLE_SEQUENCES
from sortsweep.report.evidence.intervals import Interval, t_interval
from sortsweep.report.names import label, problem_name
from sortsweep.report.results import (
    StudyResults,
    grouped,
    metrics_of,
    naming,
    selected_by,
    settings_of,
    telling_keys,
)
from sortsweep.store.results import CellResult

# A sum of cells with weights: [(1, a), (-1, b)] is a - b.
Contrast = Sequence[tuple[float, CellResult]]
_RISK = 0.05


@dataclass(frozen=True)
class Measure:
    """The test score on which cells are compared, and how its intervals are made.

    Attributes:
        resolution: The least deviation that an interval assumes. Scores move in steps, so two
            seeds can give the same difference by chance, and an interval of no width.
        folds: Runs are paired by the folds of a cross-validation with this many, and not by seed.
    """

    metric: Metric
    resolution: float = 0.1
    folds: int = 0

    @property
    def replicate(self) -> str:
        return "fold" if self.folds else "seed"

    def differences(self, contrast: Contrast) -> dict[int, float]:
        """The contrast's value for each seed that all its cells have finished."""
        terms = [(weight, result.values(self.metric.test)) for weight, result in contrast]
        seeds = set.intersection(*(set(values) for _, values in terms))
        return {seed: sum(w * values[seed] for w, values in terms) for seed in sorted(seeds)}

    def interval(self, sample: Iterable[float], among: int = 1) -> Interval | None:
        """It holds at 95% together with the others that it is `among` (Bonferroni)."""
        risk = _RISK / among
        return t_interval(list(sample), risk=risk, resolution=self.resolution, folds=self.folds)

    def lead(self, ours: CellResult, theirs: CellResult, among: int = 1) -> Interval | None:
        return self.interval(self.differences([(1, ours), (-1, theirs)]).values(), among)

    def gap(self, ours: CellResult, theirs: CellResult, among: int) -> str:
        """The lead with its interval, or why it has none."""
        if ours.diverged or theirs.diverged:
            return f"a {self.replicate} diverged"
        lead = self.lead(ours, theirs, among)
        return lead.text(self.metric.digits) if lead else f"needs 2 shared {self.replicate}s"

    def ranked(self, results: Iterable[CellResult]) -> list[CellResult]:
        """Those that have a validation score, with the best first. Test scores have no say."""
        scored = (result for result in results if self.metric.valid in result.means)
        return sorted(scored, key=lambda r: (bool(r.diverged), -r.means[self.metric.valid]))

    def best(self, results: Iterable[CellResult]) -> CellResult | None:
        return next(iter(self.ranked(results)), None)


ACCURACY = Measure(WHOLE_SEQUENCES)


def measure_of(results: Sequence[CellResult]) -> Measure:
    """By the metric that selects: in the study's own cells, and if all cells have it."""
    metrics, each = metrics_of(results), [metrics_of([result]) for result in results]
    selecting = map(
        selected_by, sorted(results, key=lambda r: (not r.cell.reference, r.cell.baseline))
    )
    shared = next(m for m in (*selecting, *metrics) if all(m in own for own in each))
    metric = metrics[metrics.index(shared)]
    return Measure(metric, resolution=0.1 if metric.percent else 0.1 * 10.0**-metric.digits)


@dataclass(frozen=True)
class Comparison:
    """One line of evidence. A seed's difference is its mean over the contrasts.

    Attributes:
        contrasts: By the name of what they are averaged over, such as "n = 3". None stands for
            one whose cells have not all been run.
    """

    label: str
    contrasts: dict[str, Contrast | None]


@dataclass(frozen=True)
class Contest:
    """Cells that are trained on the same problem, and so can be compared."""

    results: Sequence[CellResult]
    axes: Sequence[str]
    measure: Measure
    same: Sequence[str] = ("task", "n")  # the settings that make the problem
    is_told: bool = False  # its study names the references, whether or not it has any of them

    @property
    def name(self) -> str:
        settings = self.results[0].cell.settings
        return problem_name(settings) if "n" in self.same else label(settings, ["task"])

    def label(self, result: CellResult) -> str:
        return self._naming(result)

    @cached_property
    def _naming(self) -> Callable[[CellResult], str]:
        return naming(self.results, telling_keys(self.results, self.axes))

    def reference(self, result: CellResult) -> CellResult | None:
        """The cell that this one is compared with. It may be the cell itself.

        It is the nearest in its settings of those that `compare` names, and else of the rows that
        extend another study. Validation chooses among equals, and among all if there are neither.
        """
        if not (candidates := self._references):
            return None if self.is_told else self._best
        own, keys = settings_of(result), [key for key in self.axes if key != "method"]

        def distance(other: CellResult) -> int:
            return sum(own.get(k, v) != v for k, v in settings_of(other).items() if k in keys)

        by_distance = grouped(candidates, distance)
        nearest = by_distance[min(by_distance)]
        return self.measure.best(nearest) or next((r for r in nearest if r.started), None)

    def against(self, is_usual: Callable[[CellResult], bool]) -> "Contest":
        """With these cells as its references, unless its study has said which those are."""
        if self._references or self.is_told:
            return self
        marked = [replace(r, cell=replace(r.cell, reference=is_usual(r))) for r in self.results]
        return replace(self, results=marked)

    @cached_property
    def _references(self) -> list[CellResult]:
        own = [result for result in self.results if not result.cell.baseline]
        named = [result for result in self.results if result.cell.reference]
        return named if named or self.is_told or len(own) == len(self.results) else own

    @cached_property
    def _best(self) -> CellResult | None:
        return self.measure.best(self.results)

    def comparison(self, name: str, ours: CellResult, theirs: CellResult) -> Comparison:
        length = label(ours.cell.settings, ["n"])
        return Comparison(f"{self.name}, {name}", {length: difference(ours, theirs)})


def contests(*studies: StudyResults, same: Sequence[str] = ("task", "n")) -> list[Contest]:
    return [
        Contest(found, study.manifest.axes, measure_of(found), same, is_told)
        for study in studies
        for is_told in [any(result.cell.reference for result in study.results)]
        for found in grouped(study.results, lambda r: (*map(r.cell.settings.get, same),)).values()
    ]


def difference(ours: CellResult, theirs: CellResult | None) -> Contrast | None:
    """None until both have been run."""
    return [(1, ours), (-1, theirs)] if theirs and ours.started and theirs.started else None


def counterpart(
    result: CellResult, among: Iterable[CellResult], **instead: object
) -> CellResult | None:
    """The cell that has the settings `instead`, and agrees with `result` on its other axes."""
    wanted = settings_of(result) | instead
    alike = (r for r in among if all(wanted.get(k, v) == v for k, v in r.cell.axes.items()))
    return next((r for r in alike if instead.items() <= r.cell.settings.items()), None)


def changes(result: CellResult, other: CellResult) -> list[str]:
    """The cell's axes on which it differs from the other."""
    ours, theirs = result.cell.settings, other.cell.settings
    return [key for key in result.cell.axes if ours.get(key) != theirs.get(key)]
