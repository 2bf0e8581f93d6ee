"""Estimate the time that a plan's missing runs will take."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass

from sortsweep import data
from sortsweep.data.need import DataNeed
from sortsweep.planning import Plan
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.study_plan import StudyPlan
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

_SAMPLE = 2048  # items of a data set that a timing needs; a table's time depends on all its rows


@dataclass(frozen=True)
class Probe:
    """A timing of one unit of work. It can be sent to a worker."""

    function: str
    settings: Settings
    arrays: Arrays


def seconds_left(plan: Plan, time: Callable[[Probe], float]) -> dict[str, float | None]:
    """For each study, the seconds of one trial at a time, or None where nothing says."""
    timed: dict[object, float] = {}

    def rate(study: StudyPlan, cell: CellPlan) -> float | None:
        kind, settings = cell.study.kind, cell.cell.settings
        if kind.probe is None:
            return _recorded_rate(plan, study, cell)
        group = (kind.name, kind.cost_group(settings))
        if group not in timed:
            timed[group] = time(Probe(kind.probe, settings, _sample(cell, kind.data(settings))))
        return timed[group]

    left: dict[str, float | None] = {}
    for study in plan.studies:
        parts = [(work, rate(study, cell)) for cell in study.cells if (work := cell.work_left())]
        known = [work * seconds for work, seconds in parts if seconds is not None]
        left[study.study.name] = sum(known) if len(known) == len(parts) else None
    return left


def _sample(cell: CellPlan, need: DataNeed | None) -> Arrays:
    if cell.data:
        count = _SAMPLE if need and need.form == "items" else None
        return {name: array[:count] for name, array in cell.data.arrays().items()}
    return data.blank(need) if need else {}


def _recorded_rate(plan: Plan, study: StudyPlan, cell: CellPlan) -> float | None:
    kind = study.study.kind
    rates = [
        record.seconds / kind.work(record.settings)
        for other in study.cells
        if kind.cost_group(other.settings) == kind.cost_group(cell.settings)
        for job in other.finals.values()
        if (record := plan.records[job.run])
    ]
    return statistics.fmean(rates) if rates else None
