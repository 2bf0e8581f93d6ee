"""The report's part for the kind `speed`."""

import math
from functools import partial

from sortsweep.experiments.speed.lengths import lengths
from sortsweep.report.evidence.claims import SLIDES, Claim, Verdict
from sortsweep.report.evidence.intervals import Interval, slope_interval
from sortsweep.report.names import listed, rounded
from sortsweep.report.rendering.document import Content, Figure, Table, TableEntry, row
from sortsweep.report.rendering.plotting import Chart, method_colour
from sortsweep.report.results import (
    ProfileResults,
    StudyResults,
    mean_curve,
    naming,
    runs_of,
)
from sortsweep.report.sections.contribution import Contribution, study_rows
from sortsweep.report.sections.entries import status_entry
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.results import CellResult
from sortsweep.store.rows import Row
from sortsweep.text import plural

_QUANTITIES = {"ms": "time (ms)", "mb": "peak memory (MB)"}
_LONG = 128  # on shorter lists, a call's overhead hides the growth
_MOST_EXCESS = 0.5  # halfway from n log n to n² log n
_DASHES = ("-", "--", ":", "-.")


def contribute(profile: ProfileResults) -> Contribution:
    return shared.contribution(
        profile, "speed", "Speed", _contents, claims_of=_claims, rows_of=_cell_rows
    )


def _named(study: StudyResults) -> list[tuple[str, CellResult]]:
    name = naming(study.started, shared.line_keys(study))
    return [(name(result), result) for result in study.started]


def _curve(result: CellResult, quantity: str) -> dict[float, float]:
    return mean_curve(result.finished.values(), quantity)


def _why_dropped(result: CellResult) -> str:
    return listed(filter(None, (record.details["dropped"] for record in result.finished.values())))


def _cell_rows(study: StudyResults) -> list[Row]:
    """A row for each sorter and length."""
    rows = []
    for result, whole in zip(study.results, study_rows(study), strict=True):
        common = {key: value for key, value in whole.items() if not key.startswith("longest_")}
        times, sizes = (_curve(result, quantity) for quantity in _QUANTITIES)
        dropped = {"status": "not_run", "reason": f"dropped: {_why_dropped(result)}", "seeds": 0}
        for n in lengths(result.cell.settings["max_n"]):
            found = {"ms": times[n], "mb": sizes[n]} if n in times else dropped
            rows.append(common | {"n": n, **(found if result.finished else {})})
    return rows


def _contents(study: StudyResults, name: str) -> list[Content]:
    machines = listed(
        hardware["gpu"] or f"{hardware['cpu']}, {plural(hardware['threads'], 'thread')}"
        for hardware in (record.hardware for record in runs_of(study.started))
    )
    protocol = listed(
        "{batch_size:,} random lists, dropped at the first length over {max_seconds:g} s or "
        "{max_megabytes:,g} MB".format_map(result.cell.settings)
        for result in study.started
    )
    caption = f"A forward and a backward pass of rank on {protocol}. Measured on {machines}."
    longest = lengths(max(result.cell.settings["max_n"] for result in study.started))[-1]
    shown = [n for n in lengths(longest) if n == longest or n.bit_length() % 2]
    table = Table(
        name,
        study.title,
        f"Milliseconds, with peak memory below. {caption} cells.csv has every length.",
        ["Sorter", *(f"n = {n:,}" for n in shown)],
        [row(status_entry(r, s), *(_entry(r, n) for n in shown)) for s, r in _named(study)],
    )
    drawn = any(record.curve for record in runs_of(study.started))
    return [_figure(study, name, caption), table] if drawn else [table]


def _entry(result: CellResult, n: int) -> TableEntry:
    times, sizes = (_curve(result, quantity) for quantity in _QUANTITIES)
    if n in times:
        return TableEntry(rounded(times[n]), [f"{rounded(sizes[n])} MB"])
    reason = _why_dropped(result)
    return TableEntry("dropped" if reason else "–", note=reason, faint=True)


def _figure(study: StudyResults, name: str, caption: str) -> Figure:
    chart, cells = Chart((3.4, 2.4)), _named(study)
    methods = [result.cell.settings["method"] for _, result in cells]
    for quantity, y in _QUANTITIES.items():
        axes = chart.panel(x="length of a list", y=y)
        axes.set(xscale="log", yscale="log")
        for index, (sorter, result) in enumerate(cells):
            dashes = _DASHES[methods[:index].count(methods[index]) % len(_DASHES)]
            style = {"color": method_colour(methods[index]), "ls": dashes, "marker": "o", "ms": 2}
            chart.line(axes, _curve(result, quantity), sorter, style)
    return chart.finish(f"{name}_growth", f"{study.title}: time and memory against length", caption)


def _excess(result: CellResult) -> Interval | None:
    """The power of n by which the time grows faster than n log n."""
    times = {n: time for n, time in _curve(result, "ms").items() if n >= _LONG}
    excess = [math.log(time / n / math.log(n)) for n, time in times.items()]
    return slope_interval(list(map(math.log, times)), excess)


def _claims(study: StudyResults | None) -> list[Claim]:
    claim = partial(Claim, "claim_growth", "Fast Sort's time grows as n log n", SLIDES)
    timed = _named(study) if study else []
    cells = {name: r for name, r in timed if r.cell.settings["method"] == "fast_sort"}
    if not cells:
        return [claim("not run", "Fast Sort has not been timed.")]
    excess = {name: _excess(result) for name, result in cells.items()}
    sides = {found.side(_MOST_EXCESS) if found else 0 for found in excess.values()}
    verdict: Verdict = (
        "holds" if sides == {-1} else "does not hold" if 1 in sides else "cannot tell"
    )
    powers = " and ".join(
        f"{found.text(2) if found else 'unknown'} ({name})" for name, found in excess.items()
    )
    longest = max(mean_curve(runs_of(cells.values()), "ms"), default=0)
    protocol = "Reduced" if any(result.cell.departures for result in cells.values()) else "Full"
    finding = (
        f"Time / (n log n) grows with n to the power {powers}. The claim needs less than "
        f"{_MOST_EXCESS:g}; a quadratic method would have nearly 1."
    )
    fit = f"{protocol} protocol: a line fitted on log axes, over n from {_LONG} to {longest:,}."
    return [claim(verdict, finding, fit)]
