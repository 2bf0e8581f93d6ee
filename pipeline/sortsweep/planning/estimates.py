"""Estimate the time that a plan's missing runs will take."""

import statistics
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.experiments.kind import Kind
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.plan import Plan
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

_SAMPLE = 2048  # items of a data set that a timing needs; a table's time depends on all its rows


@dataclass(frozen=True)
class Probe:
    """A timing of one unit of work. It can be sent to a worker."""

    function: str
    settings: Settings
    arrays: Arrays


def cost_key(kind: Kind, settings: Settings) -> str:
    """Cells with one key take the same time for a unit of work. A checkup stores it."""
    return repr((kind.name, *kind.cost_group(settings)))


def seconds_left(plan: Plan, time: Callable[[Probe], float]) -> dict[str, float | None]:
    """For each study, the seconds of one trial at a time, or None where nothing says."""
    timed: dict[str, float] = {}

    def rate(cell: CellPlan) -> float | None:
        kind, settings = cell.study.kind, cell.cell.settings
        if kind.probe is None:
            return _recorded_rate(plan, cell)
        if (key := cost_key(kind, settings)) not in timed:
            timed[key] = time(Probe(kind.probe, settings, sample(cell.data, kind.data(settings))))
        return timed[key]

    return _added_up(plan, rate)


def seconds_left_at(plan: Plan, rates: Mapping[str, float]) -> dict[str, float | None]:
    """The same from timings that were taken elsewhere, by `cost_key`."""
    return _added_up(plan, lambda cell: rates.get(cost_key(cell.study.kind, cell.cell.settings)))


def _added_up(plan: Plan, rate: Callable[[CellPlan], float | None]) -> dict[str, float | None]:
    left: dict[str, float | None] = {}
    for study, cells in plan.cells_of.items():
        parts = [(work, rate(cell)) for cell in cells if (work := cell.work_left())]
        known = [work * seconds for work, seconds in parts if seconds is not None]
        left[study] = sum(known) if len(known) == len(parts) else None
    return left


def sample(prepared: data.Prepared | None, need: DataNeed | None) -> Arrays:
    """What a probe is timed on. Random items stand in for a built-in set that is not here."""
    if prepared:
        count = _SAMPLE if need and need.form == "items" else None
        return {name: array[:count] for name, array in prepared.arrays().items()}
    return data.blank(need) if need else {}


def _recorded_rate(plan: Plan, cell: CellPlan) -> float | None:
    kind = cell.study.kind
    rates = [
        record.seconds / kind.work(record.settings)
        for other in plan.cells_of[cell.study.name]
        if kind.cost_group(other.settings) == kind.cost_group(cell.settings)
        for job in other.finals.values()
        if (record := plan.records[job.run])
    ]
    return statistics.fmean(rates) if rates else None
