"""The report's part for the kind `speed`."""

import math
import statistics
from collections.abc import Iterator
from typing import Any

from scipy.special import stdtrit

from sortsweep.experiments.speed.lengths import lengths
from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.document import (
    Block,
    Claim,
    Contribution,
    Entry,
    Figure,
    Table,
    Verdict,
    row,
)
from sortsweep.report.entries import cell_row, status_entry
from sortsweep.report.intervals import Interval
from sortsweep.report.names import listed
from sortsweep.report.sections.curves import mean_curve
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_KIND = "speed"
_QUANTITIES = {"ms": "time (ms)", "mb": "peak memory (MB)"}
_LONG = 128  # on shorter lists, a call's overhead hides the growth
_MOST_EXCESS = 0.5  # halfway from n log n to n² log n
_DASHES = ("-", "--", ":", "-.")
_Cells = list[tuple[str, CellResult]]


def contribute(campaign: Campaign) -> Contribution:
    return Contribution(
        [shared.section("Speed", _KIND, campaign, _blocks)],
        [_claim(shared.shipped(campaign, _KIND))],
        [cell for study in campaign.of_kind(_KIND) for cell in _cell_rows(study)],
    )


def _cells(study: StudyResults) -> _Cells:
    return [(name, r) for name, results in shared.by_label(study).items() for r in results]


def _curve(result: CellResult, quantity: str) -> dict[float, float]:
    return mean_curve(result.finished.values(), quantity)


def _why_dropped(result: CellResult) -> str:
    return listed(filter(None, (record.details["dropped"] for record in result.finished.values())))


def _cell_rows(study: StudyResults) -> Iterator[dict[str, object]]:
    """A row for each sorter and length."""
    for result in study.results:
        whole = cell_row(study.manifest.table, study.name, result)
        shared = {key: value for key, value in whole.items() if not key.startswith("longest_")}
        times, sizes = (_curve(result, quantity) for quantity in _QUANTITIES)
        for n in lengths(result.cell.settings["max_n"]):
            if n in times:
                yield shared | {"n": n, "ms": times[n], "mb": sizes[n]}
            elif result.finished:
                reason = f"dropped: {_why_dropped(result)}"
                yield shared | {"n": n, "status": "not_run", "reason": reason, "seeds": 0}
            else:
                yield shared | {"n": n}


def _blocks(study: StudyResults) -> list[Block]:
    cells = _cells(study)
    records = [record for _, result in cells for record in result.finished.values()]
    machines = listed(
        hardware["gpu"] or f"{hardware['cpu']}, {plural(hardware['threads'], 'thread')}"
        for hardware in (record.hardware for record in records)
    )
    protocol = listed(
        "{batch_size:,} random lists, dropped at the first length over {max_seconds:g} s or "
        "{max_megabytes:,g} MB".format_map(result.cell.settings)
        for _, result in cells
    )
    caption = f"A forward and a backward pass of rank on {protocol}. Measured on {machines}."
    longest = lengths(max(result.cell.settings["max_n"] for _, result in cells))[-1]
    shown = [n for n in lengths(longest) if n == longest or n.bit_length() % 2]
    table = Table(
        shared.block_name(study),
        study.manifest.title,
        f"Milliseconds, with peak memory below. {caption} cells.csv has every length.",
        ["Sorter", *(f"n = {n:,}" for n in shown)],
        [row(status_entry(r, name), *(_entry(r, n) for n in shown)) for name, r in cells],
    )
    drawn = any(record.curve for record in records)
    return [_figure(study, cells, caption), table] if drawn else [table]


def _entry(result: CellResult, n: int) -> Entry:
    times, sizes = (_curve(result, quantity) for quantity in _QUANTITIES)
    if n in times:
        return Entry(_figures(times[n]), [f"{_figures(sizes[n])} MB"])
    reason = _why_dropped(result)
    return Entry("dropped" if reason else "–", note=reason, faint=True)


def _figures(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def _figure(study: StudyResults, cells: _Cells, caption: str) -> Figure:
    methods = [result.cell.settings["method"] for _, result in cells]
    styles: list[dict[str, Any]] = [
        {
            "color": plotting.METHOD_COLOURS.get(method, plotting.INK),
            "linestyle": _DASHES[methods[:index].count(method) % len(_DASHES)],
        }
        for index, method in enumerate(methods)
    ]
    legend = [plotting.legend_key(name, **s) for (name, _), s in zip(cells, styles, strict=True)]
    canvas, panels = plotting.panels(2, size=(3.4, 2.4), legend=legend)
    for axes, (quantity, name) in zip(panels, _QUANTITIES.items(), strict=True):
        for (_, result), style in zip(cells, styles, strict=True):
            curve = _curve(result, quantity)
            axes.loglog(list(curve), list(curve.values()), marker="o", markersize=2, **style)
        plotting.plain_log_ticks(axes.xaxis, *axes.get_xlim())
        plotting.plain_log_ticks(axes.yaxis, *axes.get_ylim())
        axes.set(xlabel="length of a list", ylabel=name)
    title = f"{study.manifest.title}: time and memory against length"
    return plotting.finish(canvas, f"{shared.block_name(study)}_growth", title, caption)


def _excess(result: CellResult) -> Interval | None:
    """The power of n by which the time grows faster than n log n."""
    times = {n: time for n, time in _curve(result, "ms").items() if n >= _LONG}
    if len(times) < 3:
        return None
    x, y = [math.log(n) for n in times], [math.log(t / n / math.log(n)) for n, t in times.items()]
    slope, intercept = statistics.linear_regression(x, y)
    misfit = sum((b - slope * a - intercept) ** 2 for a, b in zip(x, y, strict=True))
    error = math.sqrt(misfit / (len(x) - 2) / (len(x) * statistics.pvariance(x)))
    reach = float(stdtrit(len(x) - 2, 0.975)) * error
    return Interval(slope, slope - reach, slope + reach)


def _claim(study: StudyResults | None) -> Claim:
    statement = "Fast Sort's time grows as n log n"
    cells = [(name, r) for name, r in (_cells(study) if study else []) if _is_fast_sort(r)]
    if not cells:
        return Claim(statement, shared.SOURCE, "not run", "Fast Sort has not been timed.")
    excess = {name: _excess(result) for name, result in cells}
    verdict: Verdict = "cannot tell"
    if all(found and found.high < _MOST_EXCESS for found in excess.values()):
        verdict = "holds"
    elif any(found and found.low > _MOST_EXCESS for found in excess.values()):
        verdict = "does not hold"
    powers = " and ".join(
        f"{found.text(2) if found else 'unknown'} ({name})" for name, found in excess.items()
    )
    longest = max(max(_curve(result, "ms"), default=0) for _, result in cells)
    reduced = any(result.cell.reductions for _, result in cells)
    return Claim(
        statement,
        shared.SOURCE,
        verdict,
        f"Time / (n log n) grows with n to the power {powers}. The claim needs less than "
        f"{_MOST_EXCESS:g}; a quadratic method would have nearly 1.",
        f"{'Reduced' if reduced else 'Full'} protocol: a line fitted on log axes, over n from "
        f"{_LONG} to {longest:,}.",
    )


def _is_fast_sort(result: CellResult) -> bool:
    return bool(result.cell.settings["method"] == "fast_sort")
