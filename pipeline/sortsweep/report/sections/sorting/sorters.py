"""Each sorter's accuracy beside its speed."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from sortsweep.report.evidence.comparing import Contest, contests
from sortsweep.report.evidence.learning import at_the_floor, has_learned
from sortsweep.report.names import counted, label, paper_order, rounded, value_name
from sortsweep.report.rendering.document import DASH, Figure, Section, Table, TableEntry, row
from sortsweep.report.rendering.plotting import DOT, Chart, method_colour
from sortsweep.report.results import ProfileResults, grouped, mean_curve, mean_seconds, runs_of
from sortsweep.report.sections.entries import status_entry
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_FEWEST_SORTERS, _MOST_CONTESTS = 3, 3
_SHORT, _LONG = 32, 1024  # lists; the paper's longest has 32 items
_ALIKE = ("task", "scorer", "n", "attention", "steps")
_TIMED_BY = ("method", "regularizer", "network")  # the settings that change a sorter's time
_SUITS = (
    "LapSum and Fast Sort take n log n time and need no n × n matrix, so they suit long lists, and "
    "LapSum also suits choosing k of n. NeuralSort, SoftSort and Sinkhorn give a soft permutation "
    "matrix, which suits lists of up to some hundreds. The sorting networks (Diffsort and "
    "error-free) suit short lists, and the error-free one returns exactly sorted values."
)


def section(profile: ProfileResults) -> Section:
    timed = [r for study in profile.of_kind("speed") for r in study.results if r.finished]
    if not (chosen := _contests(profile)):
        return Section("Choosing a sorter", [])
    points = []
    for contest in chosen:
        learned = (result for result in contest.results if has_learned(result) is not False)
        found = [(ms, r) for r in learned if (ms := _milliseconds(r, timed).get(_SHORT))]
        points += [(contest, found)] if len(found) >= _FEWEST_SORTERS else []
    left_out = " A sorter that was not timed by itself, or has not learned, is left out."
    x = f"the sorter alone at n = {_SHORT} (ms)"
    figures = accuracy_against_time("sorters_plot", "Accuracy against time", points, x, "log")
    figures = [replace(figure, caption=figure.caption + left_out) for figure in figures]
    return Section("Choosing a sorter", [_SUITS, _table(chosen, timed), *figures])


def _contests(profile: ProfileResults) -> list[Contest]:
    """Those with the most sorters and seeds, and one for each task and scorer."""
    found = []
    for contest in contests(*profile.of_kind("sorting"), same=_ALIKE):
        results = [r for r in contest.results if "test_em" in r.means and _method(r)]
        firsts = [cells[0] for cells in grouped(results, _method).values()]
        learned = sum(has_learned(result) is not False for result in firsts)
        compares_sorters = 2 * len(firsts) > len(results)  # and not mostly something else
        if compares_sorters and learned >= _FEWEST_SORTERS and not at_the_floor(results):
            found.append(replace(contest, results=firsts, axes=[]))
    found.sort(key=_merit, reverse=True)
    models = grouped(found, lambda c: label(c.results[0].cell.settings, ["task", "scorer"]))
    return [best for best, *_ in models.values()][:_MOST_CONTESTS]


def _method(result: CellResult) -> str:
    return str(result.cell.settings.get("method", ""))


def _merit(contest: Contest) -> tuple[bool, int, int]:
    seeds = min(len(result.finished) for result in contest.results)
    return seeds > 1, len(contest.results), seeds


def _name(contest: Contest) -> str:
    return f"{contest.name} · {label(contest.results[0].cell.settings, ['scorer', 'attention'])}"


def _milliseconds(result: CellResult, timed: Sequence[CellResult]) -> dict[float, float]:
    """The time of the cell's sorter by itself, at each length."""
    sorter = label(result.cell.settings, _TIMED_BY)
    same = [other for other in timed if label(other.cell.settings, _TIMED_BY) == sorter]
    return mean_curve(runs_of(same[:1]), "ms")


def _accuracy(contest: Contest, method: str) -> TableEntry:
    machines = {(r.hardware.get("cpu"), r.hardware.get("gpu")) for r in runs_of(contest.results)}
    if result := next((r for r in contest.results if _method(r) == method), None):
        details = [f"{mean_seconds(result):,.0f} s a run"] if len(machines) == 1 else []
        return status_entry(result, result.text("test_em"), details, reason=result.shortfall)
    return DASH


def _time(times: dict[float, float], n: int) -> TableEntry:
    if n in times:
        return TableEntry(f"{rounded(times[n])} ms")
    return TableEntry(f"stopped at n = {max(times):,.0f}" if times else "not timed", faint=True)


def _protocol(contest: Contest) -> str:
    first = contest.results[0].cell
    parts = [
        plural(first.settings["steps"], "step") if "steps" in first.settings else "",
        "a reduced protocol" if first.departures else "",
        counted((len(result.finished) for result in contest.results), "seed"),
        "tuned" if first.search else "not tuned",
    ]
    return f"{_name(contest)}: {', '.join(filter(None, parts))}."


def _table(chosen: Sequence[Contest], timed: Sequence[CellResult]) -> Table:
    cells = grouped((result for contest in chosen for result in contest.results), _method)
    rows = [
        row(
            value_name("method", method),
            *(_accuracy(contest, method) for contest in chosen),
            *(_time(_milliseconds(cells[method][0], timed), n) for n in (_SHORT, _LONG)),
        )
        for method in sorted(cells, key=lambda method: paper_order("method", method))
    ]
    caption = (
        "Test acc_em in percent, as mean ± deviation over seeds, and the time of a run (CPU time "
        "on one thread, otherwise wall time) where one machine trained the whole column. The last "
        "two columns give the wall time of the sorter by itself: a forward and a backward pass "
        "over one batch of lists, from the section on speed."
    )
    header = ["Sorter", *map(_name, chosen), *(f"Alone, n = {n:,}" for n in (_SHORT, _LONG))]
    notes = [" ".join(map(_protocol, chosen))]
    return Table("sorters", "Accuracy beside speed", caption, header, rows, notes=notes)


def accuracy_against_time(
    name: str,
    title: str,
    panels: Sequence[tuple[Contest, Sequence[tuple[float, CellResult]]]],
    x: str = "seconds for a run",
    scale: str = "linear",
) -> list[Figure]:
    """A panel for each contest, with a point at each cell's time."""
    chart = Chart((2.6, 2.0))
    for contest, points in panels:
        axes = chart.panel(_name(contest), x=x, y="test acc_em (%)")
        axes.set_xscale(scale)
        for method, variants in grouped(points, lambda point: _method(point[1])).items():
            for (time, result), marker in zip(variants, itertools.cycle("oDs^")):
                style = DOT | {"color": method_colour(method), "marker": marker, "ms": 5}
                score = result.means["test_em"], result.deviations.get("test_em")
                axes.errorbar(time, *score, lw=0.8, **chart.key(contest.label(result), style))
    caption = "Up is more accurate, and left is faster. Bars are one deviation over seeds."
    return [chart.finish(name, title, caption)] if panels else []
