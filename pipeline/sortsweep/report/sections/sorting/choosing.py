"""Each sorter's accuracy beside its speed."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, compute_seconds
from sortsweep.report.document import Block, Entry, Figure, Section, Table, row
from sortsweep.report.entries import status_entry
from sortsweep.report.learning import at_the_floor, has_learned
from sortsweep.report.names import model_name, paper_order, problem_name, value_name
from sortsweep.report.recipes import span
from sortsweep.report.sections.curves import mean_curve
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_FEWEST_SORTERS, _MOST_CONTESTS = 3, 3
_SHORT, _LONG = 32, 1024  # lists; the paper's longest has 32 items
_VARIANTS = ("regularizer", "network")  # the settings that change a sorter's time

Contest = dict[str, CellResult]  # by method: cells that were trained alike


def section(campaign: Campaign) -> Section:
    contests = _contests(campaign)
    timed = [r for study in campaign.of_kind("speed") for r in study.results if r.finished]
    blocks: list[Block] = [_table(contests, timed), *_figure(contests, timed)] if contests else []
    return Section("Choosing a sorter", blocks)


def _contests(campaign: Campaign) -> list[Contest]:
    """Those with the most sorters and seeds, and one for each task and scorer."""
    groups: dict[tuple[object, ...], list[CellResult]] = {}
    for study in campaign.of_kind("sorting"):
        for result in study.results:
            if "test_em" in result.means and "method" in (settings := result.cell.settings):
                alike = map(settings.get, ("task", "scorer", "n", "attention", "steps"))
                groups.setdefault((*alike, study.name), []).append(result)
    contests = {key: found for key, results in groups.items() if (found := _contest(results))}
    chosen: dict[tuple[object, ...], Contest] = {}
    for key in sorted(contests, key=lambda key: _merit(contests[key]), reverse=True):
        chosen.setdefault(key[:2], contests[key])
    return list(chosen.values())[:_MOST_CONTESTS]


def _contest(results: Sequence[CellResult]) -> Contest | None:
    """The first cell of each sorter, unless they are too few or mostly vary something else."""
    contest = {result.cell.settings["method"]: result for result in reversed(results)}
    learned = sum(has_learned(result) is not False for result in contest.values())
    telling = learned >= _FEWEST_SORTERS and not at_the_floor(results)
    return contest if telling and 2 * len(contest) > len(results) else None


def _merit(contest: Contest) -> tuple[bool, int, int]:
    seeds = min(len(result.finished) for result in contest.values())
    return seeds > 1, len(contest), seeds


def _name(contest: Contest) -> str:
    settings = next(iter(contest.values())).cell.settings
    return f"{problem_name(settings)} · {model_name(settings)}"


def _milliseconds(result: CellResult, timed: Sequence[CellResult]) -> dict[float, float]:
    """The time of the cell's sorter by itself, at each length."""
    ours = result.cell.settings
    for other in timed:
        theirs = other.cell.settings
        if all(theirs.get(key) == ours.get(key) for key in ("method", *_VARIANTS)):
            return mean_curve(other.finished.values(), "ms")
    return {}


def _accuracy(contest: Contest, method: str) -> Entry:
    if method not in contest:
        return Entry("–", faint=True)
    result = contest[method]
    machines = {
        (record.hardware.get("cpu"), record.hardware.get("gpu"))
        for each in contest.values()
        for record in each.finished.values()
    }
    seconds = statistics.fmean(map(compute_seconds, result.finished.values()))
    details = [f"{seconds:,.0f} s a run"] if len(machines) == 1 else []
    entry = status_entry(result, result.text("test_em"), details)
    return replace(entry, note="") if entry.note == f"Reduced: {result.reason}" else entry


def _time(times: dict[float, float], n: int) -> Entry:
    if n in times:
        return Entry(f"{times[n]:,.0f} ms" if times[n] >= 10 else f"{times[n]:.2g} ms")
    return Entry(f"stopped at n = {max(times):,.0f}" if times else "not timed", faint=True)


def _protocol(contest: Contest) -> str:
    first = next(iter(contest.values())).cell
    seeds = span(str(len(result.finished)) for result in contest.values())
    parts = [
        plural(first.settings["steps"], "step") if "steps" in first.settings else "",
        "a reduced protocol" if first.reductions else "",
        f"{seeds} seed{'s' * (seeds != '1')}",
        "tuned" if first.search else "not tuned",
    ]
    return f"{_name(contest)}: {', '.join(filter(None, parts))}."


def _table(contests: Sequence[Contest], timed: Sequence[CellResult]) -> Table:
    cells = {method: r for contest in reversed(contests) for method, r in contest.items()}
    rows = [
        row(
            value_name("method", method),
            *(_accuracy(contest, method) for contest in contests),
            *(_time(_milliseconds(cells[method], timed), n) for n in (_SHORT, _LONG)),
        )
        for method in sorted(cells, key=lambda method: paper_order("method", method))
    ]
    caption = (
        "Test acc_em in percent, as mean ± deviation over seeds, and the time of a run where one "
        "machine trained the whole column. The last two columns time the sorter by itself: a "
        "forward and a backward pass over one batch of lists, from the section on speed."
    )
    header = ["Sorter", *map(_name, contests), *(f"Alone, n = {n:,}" for n in (_SHORT, _LONG))]
    notes = [" ".join(map(_protocol, contests))]
    return Table("sorters", "Accuracy beside speed", caption, header, rows, notes=notes)


def _figure(contests: Sequence[Contest], timed: Sequence[CellResult]) -> list[Figure]:
    points: dict[str, dict[str, tuple[float, CellResult]]] = {}
    for contest in contests:
        found = {
            method: (time, result)
            for method, result in contest.items()
            if (time := _milliseconds(result, timed).get(_SHORT))
            and has_learned(result) is not False
        }
        if len(found) >= _FEWEST_SORTERS:
            points[_name(contest)] = found
    if not points:
        return []
    methods = {m for found in points.values() for m in found}
    colours = {
        method: plotting.METHOD_COLOURS.get(method, plotting.INK)
        for method in sorted(methods, key=lambda method: paper_order("method", method))
    }
    legend = [
        plotting.legend_key(value_name("method", m), color=c, marker="o", linestyle="")
        for m, c in colours.items()
    ]
    canvas, panels = plotting.panels(len(points), legend=legend)
    for axes, (name, found) in zip(panels, points.items(), strict=True):
        for method, (time, result) in found.items():
            mean, deviation = result.means["test_em"], result.deviations.get("test_em")
            axes.errorbar(time, mean, deviation, fmt="o", ms=5, color=colours[method], lw=0.8)
        axes.set(xscale="log", title=plotting.short(name, 44), ylabel="test acc_em (%)")
        axes.set_xlabel(f"the sorter alone at n = {_SHORT} (ms)")
        plotting.plain_log_ticks(axes.xaxis, *axes.get_xlim())
    caption = (
        "Up is more accurate, and left is faster. Bars are one deviation over seeds. A sorter that "
        "was not timed by itself, or has not learned, is left out."
    )
    return [plotting.finish(canvas, "sorters_plot", "Accuracy against time", caption)]
