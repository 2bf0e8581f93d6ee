"""Turn a study's manifest and records into the result of each cell."""

import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from sortsweep.store.departures import in_words
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.store.records import Record

Status = Literal["measured", "reduced", "partial", "diverged", "out_of_date", "not_run"]


@dataclass(frozen=True)
class CellResult:
    """What is known of one cell so far.

    Attributes:
        status: The first that applies of out_of_date, not_run, diverged (any seed), partial,
            reduced (it departs from its paper's protocol) and measured. A cell with one of the
            first two has no numbers.
        shortfall: Why some or all of its runs have no score.
        finished, diverged: Records by seed or fold.
        means, deviations: Of each metric, over the finished runs. A deviation needs two.
    """

    cell: ManifestCell
    status: Status
    shortfall: str
    finished: dict[int, Record]
    diverged: dict[int, Record]
    means: dict[str, float]
    deviations: dict[str, float]

    @property
    def started(self) -> bool:
        """Whether any of its runs has a result."""
        return bool(self.finished or self.diverged)

    @property
    def reason(self) -> str:
        """Everything that keeps the cell from being `measured`."""
        departures = in_words(self.cell.departures) if self.started else []
        return "; ".join(filter(None, [self.shortfall, *departures]))

    def values(self, metric: str) -> dict[int, float]:
        """The metric of each finished run, by seed or fold."""
        return {s: r.metrics[metric] for s, r in self.finished.items() if metric in r.metrics}

    def text(self, metric: str, digits: int | None = None) -> str:
        """Mean ± deviation, or a dash."""
        if metric not in self.means:
            return "–"
        mean = self.means[metric]
        percent = metric.removesuffix("_ties").endswith(("_em", "_ew"))
        style = ".1f" if percent else ",.0f" if abs(mean) >= 1000 else ".4g"
        style = style if digits is None else f".{digits}f"
        if metric not in self.deviations:
            return f"{mean:{style}}"
        return f"{mean:{style}} ± {self.deviations[metric]:{style.replace('4g', '2g')}}"

    def count(self) -> str:
        """How many seeds the means rest on: "5", "3 of 5" or "4 of 5, 1 diverged"."""
        done, planned = len(self.finished), len(self.cell.seeds)
        text = str(done) if done == planned else f"{done} of {planned}"
        return f"{text}, {len(self.diverged)} diverged" if self.diverged else text


def summarise(manifest: Manifest, records: Mapping[str, Record]) -> list[CellResult]:
    """One result for each of the manifest's cells, in its order."""
    return [summarise_cell(cell, manifest.replicate, records) for cell in manifest.cells]


def summarise_cell(cell: ManifestCell, replicate: str, records: Mapping[str, Record]) -> CellResult:
    found = {s: records[r] for s, r in zip(cell.seeds, cell.runs, strict=False) if r in records}
    finished = {seed: record for seed, record in found.items() if record.outcome == "finished"}
    diverged = {seed: record for seed, record in found.items() if record.outcome == "diverged"}
    if not finished and not diverged:
        if cell.out_of_date and not cell.skipped:
            reason = "; ".join(filter(None, [cell.out_of_date, cell.why_missing]))
            return CellResult(cell, "out_of_date", reason, {}, {}, {}, {})
        reason = cell.skipped or cell.why_missing or "nothing has trained it yet"
        return CellResult(cell, "not_run", reason, {}, {}, {}, {})

    shortfalls: dict[Status, str] = {}
    if diverged:
        shortfalls["diverged"] = "; ".join(
            f"{replicate} {seed} diverged ({record.details.get('reason', 'no cause recorded')})"
            for seed, record in diverged.items()
        )
    if (done := len(finished) + len(diverged)) < len(cell.seeds):
        shortfalls["partial"] = f"{done} of {len(cell.seeds)} {replicate}s are done"
        shortfalls["partial"] += f" ({cell.why_missing})" if cell.why_missing else ""

    samples: dict[str, list[float]] = {}
    for record in finished.values():
        for metric, value in record.metrics.items():
            samples.setdefault(metric, []).append(value)
    return CellResult(
        cell,
        status=next(iter(shortfalls), "reduced" if cell.departures else "measured"),
        shortfall="; ".join(shortfalls.values()),
        finished=finished,
        diverged=diverged,
        means={metric: statistics.fmean(xs) for metric, xs in samples.items()},
        deviations={metric: statistics.stdev(xs) for metric, xs in samples.items() if len(xs) > 1},
    )
