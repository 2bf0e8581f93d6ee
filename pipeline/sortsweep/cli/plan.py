"""`sortsweep plan`."""

import json
import logging
from argparse import Namespace
from pathlib import Path
from typing import Any

from sortsweep.cli.selection import selected
from sortsweep.experiments.kind import Kind
from sortsweep.planning import Plan, datasets
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.estimates import seconds_left, seconds_left_at
from sortsweep.running.options import SweepOptions
from sortsweep.text import duration, plural, terminal_table

log = logging.getLogger(__name__)
_COUNTS = ("cells", "skipped_cells", "runs", "done", "tuning_runs", "tuning_done")


def main(options: Namespace) -> None:
    selection = selected(options)
    project, plan = selection.project, selection.plan()
    rows = {study.name: _counts(study.kind, plan.cells_of[study.name]) for study in plan.studies}
    needed = datasets.needs(selection.studies, selection.where)
    summary: dict[str, Any] = {
        "profile": project.profile.name,
        **{key: sum(r[key] for r in rows.values() if not r["supporting"]) for key in _COUNTS},
        "downloads": sorted({need.name for need in needed if need not in plan.data}),
    }
    wants_hours = options.time or not options.json
    if options.timings or (wants_hours and any(cell.work_left() for cell in plan.cells)):
        sweep = selection.sweep
        timing = _look_up(plan, sweep, options.timings) if options.timings else _time(plan, sweep)
        seconds, summary["at_a_time"], summary["hardware"] = timing
        for name, left in seconds.items():
            rows[name]["hours"] = None if left is None else left / summary["at_a_time"] / 3600
        summary["hours"] = sum(row["hours"] or 0 for row in rows.values())
    print(
        json.dumps(summary | {"studies": rows}, indent=2) if options.json else _text(summary, rows)
    )


def _counts(kind: Kind, cells: list[CellPlan]) -> dict[str, Any]:
    return {
        "kind": kind.name,
        "supporting": kind.supporting,
        "cells": sum(bool(cell.seeds) for cell in cells),
        "skipped_cells": sum(bool(cell.cell.skipped) for cell in cells),
        "runs": sum(len(cell.seeds) for cell in cells),
        "done": sum(cell.runs_done for cell in cells),
        "tuning_runs": sum(cell.tuning_runs for cell in cells),
        "tuning_done": sum(cell.tuning_done for cell in cells),
    }


def _time(plan: Plan, sweep: SweepOptions) -> tuple[dict[str, float | None], int, str]:
    """Each study's seconds, the trials that fit at a time, and the hardware that was timed."""
    from sortsweep.running.sweep import timer

    log.info("Timing a few steps of each model. `--json` gives the counts at once.")
    with timer(plan, sweep) as (time, room, hardware):
        return seconds_left(plan, time), max(room.slots, 1), hardware


def _look_up(
    plan: Plan, sweep: SweepOptions, file: Path
) -> tuple[dict[str, float | None], int, str]:
    """The same from a checkup's file. Each of the --jobs has such a device to itself."""
    from sortsweep.checkup.results import reading

    with reading(file) as checkup:
        rates, profile, machine = checkup.rates(), checkup.profile, checkup.machine
    seconds = seconds_left_at(plan, rates)
    if None in seconds.values():
        timed = f"{plural(len(rates), 'model')} of the profile {profile}"
        log.warning("%s has the times of %s. The total leaves out what is not timed.", file, timed)
    return seconds, sweep.resources.jobs or 1, machine


def _text(summary: dict[str, Any], rows: dict[str, dict[str, Any]]) -> str:
    def line(name: str, row: dict[str, Any]) -> list[str]:
        hours = row.get("hours", 0)
        left = "not timed" if hours is None else duration(hours * 3600) if hours else "-"
        return [name, *(f"{row[key]:,}" for key in _COUNTS), left]

    header = ["study", "cells", "skipped", "runs", "done", "tuning", "done", "time left"]
    table = [line(name, row) for name, row in rows.items() if not row["supporting"]]
    sorting = [row for row in rows.values() if row["kind"] == "sorting"]
    if 1 < len(sorting) < len(table):
        sums = {key: sum(row.get(key) or 0 for row in sorting) for key in (*_COUNTS, "hours")}
        table.append(line("all sorting studies", sums))
    table.append(line("all", summary))
    lines = [f"Profile {summary['profile']}", terminal_table(header, table, labels=1)]
    for name, row in rows.items():
        if row["supporting"]:
            lines.append(f"{name}: {row['done']} of {row['runs']} records for figures are there.")
    if "hardware" in summary:
        runs = plural(summary["at_a_time"], "run")
        lines.append(f"Timed on {summary['hardware']}, for {runs} at a time.")
    if summary["downloads"]:
        lines.append(f"To be downloaded: {', '.join(summary['downloads'])}.")
    return "\n".join(lines)
