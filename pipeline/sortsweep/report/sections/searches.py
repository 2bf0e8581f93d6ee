"""Each search's budget, ranges and winner, with plots of its trials."""

import math
import statistics
from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from sortsweep.manifests import SearchSummary, SearchTrial
from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, Study, settings_of
from sortsweep.report.document import Block, Dot, Entry, Figure, Section, Table, row
from sortsweep.report.names import key_name, label, listed, paper_order
from sortsweep.report.pivot import varying
from sortsweep.results import plural, setting_text

_Point = tuple[Any, float, bool]  # x, score, stopped early

_EDGE = 0.05  # of a range, on its own scale
_INTRODUCTION = (
    "Settings are tuned inside each cell, on validation, and the winner is then run on every seed. "
    f"A winner is at the edge if it lies in the outer {_EDGE:.0%} of its range, or is the least or "
    "greatest of three or more numbers: a wider range might do better. Importance is the share of "
    "the differences between trials that is put down to a setting. With few trials it is rough."
)


def section(campaign: Campaign) -> Section:
    blocks: list[Block] = []
    for study in campaign.studies:
        if found := searches(study):
            blocks += [_table(study, found), *_figure(study, found, campaign)]
    return Section("Searches", [_INTRODUCTION, *blocks] if blocks else [])


def searches(study: Study) -> list[tuple[str, SearchSummary]]:
    """The study's own searches, each with the name of its cell."""
    tuned = [r for r in study.results if r.cell.search and not r.cell.skipped]
    keys = varying(tuned, study.manifest.axes) or study.manifest.axes
    return [
        (label(settings_of(result), keys) or study.name, result.cell.search)
        for result in tuned
        if result.cell.search and not result.cell.baseline
    ]


def at_edge(value: Any, extent: dict[str, list[Any]]) -> bool:
    ((scale, bounds),) = extent.items()
    if scale == "choice":
        numbers = len(bounds) > 2 and all(isinstance(bound, int | float) for bound in bounds)
        return numbers and value in (min(bounds), max(bounds))
    low, high, point = (math.log(x) if scale == "log" else x for x in (*bounds, value))
    return bool(min(point - low, high - point) <= _EDGE * (high - low))


def _range_text(extent: dict[str, list[Any]]) -> str:
    ((scale, bounds),) = extent.items()
    texts = list(map(setting_text, bounds))
    return f"{{{', '.join(texts)}}}" if scale == "choice" else f"{' to '.join(texts)}, {scale}"


def _budget_text(search: SearchSummary) -> str:
    text = f"{plural(search.budget, 'trial')} of {search.steps:,} steps on seed {search.seed}"
    if search.halving:
        text += f", with 1 in {search.halving['factor']} going on at each cut"
    return f"{text}, to maximise {search.objective}"


def _table(study: Study, found: list[tuple[str, SearchSummary]]) -> Table:
    keys = list(dict.fromkeys(key for _, search in found for key in search.space))
    ranges = {
        key: {_range_text(search.space[key]) for _, search in found if key in search.space}
        for key in keys
    }
    rows = []
    for name, search in found:
        stopped = sum(trial.stopped for trial in search.trials)
        scored = [trial.score for trial in _whole(search) if trial.score is not None]
        spent = f"{sum(trial.steps for trial in search.trials):,} steps"
        rows.append(
            row(
                name,
                *(_winner(search, key, show_range=len(ranges[key]) > 1) for key in keys),
                f"{max(scored):.1f}" if scored else "–",
                Entry(
                    f"{len(search.trials)} of {search.budget}",
                    [f"{stopped} stopped early", spent] if stopped else [spent],
                    chart=_dots(search),
                ),
            )
        )
    shared = [f"{key_name(key)} {min(texts)}" for key, texts in ranges.items() if len(texts) == 1]
    caption = f"Budget of a cell: {listed(_budget_text(search) for _, search in found)}."
    edges = sum(entry.verdict == "at the edge" for line in rows for entry in line.entries)
    return Table(
        f"search_{study.name}",
        f"Tuned settings of {study.name}",
        f"{caption} Ranges: {'; '.join(shared)}." if shared else caption,
        ["Cell", *map(key_name, keys), "Best score", "Trials"],
        rows,
        prose={0: 0.2},
        folded=f"{len(rows)} searches, with {plural(edges, 'value')} at the edge of a range."
        if len(rows) > 15
        else "",
    )


def _winner(search: SearchSummary, key: str, *, show_range: bool) -> Entry:
    if key not in search.space:
        return Entry("–", faint=True)
    details = [_range_text(search.space[key])] if show_range else []
    if key in search.importance:
        details.append(f"importance {search.importance[key]:.0%}")
    if search.winner is None:
        return Entry("no winner yet", details, faint=True)
    value = search.winner[key]
    edge = "at the edge" if at_edge(value, search.space[key]) else ""
    return Entry(setting_text(value), details, verdict=edge)


def _whole(search: SearchSummary) -> list[SearchTrial]:
    return [trial for trial in search.trials if not trial.stopped]


def _dots(search: SearchSummary) -> list[Dot]:
    scores = [trial.score for trial in search.trials if trial.score is not None]
    if not scores:
        return []
    low, span = min(scores), max(scores) - min(scores) or 1.0
    dots = []
    for index, trial in enumerate(search.trials):
        x = index / max(search.budget - 1, index, 1)
        if trial.score is None:
            dots.append(Dot(x, 0, "diverged"))
        elif trial.stopped:
            dots.append(Dot(x, (trial.score - low) / span, "stopped"))
        else:
            won = trial.values == search.winner
            dots.append(Dot(x, (trial.score - low) / span, "winner" if won else "finished"))
    return dots


def _figure(
    study: Study, found: list[tuple[str, SearchSummary]], campaign: Campaign
) -> list[Figure]:
    scored = [s for _, s in found if any(trial.score is not None for trial in s.trials)]
    if not scored:
        return []
    keys = list(dict.fromkeys(key for search in scored for key in search.space))
    several = len(scored) > 1
    # Cells differ far more than a cell's trials do, so several searches share a panel by their gap.
    tops = [max(t.score for t in s.trials if t.score is not None) * several for s in scored]
    legend = [
        plotting.legend_key("trained to the end", **_FINISHED),
        plotting.legend_key("stopped early", **_STOPPED),
        plotting.legend_key("best so far", color=plotting.BAD),
    ]
    if not any(trial.stopped for search in scored for trial in search.trials):
        del legend[1]
    count = len(keys) + 1 + any(search.importance for search in scored)
    canvas, panels = plotting.panels(
        count, columns=2 if count == 4 else 3, size=(2.5, 1.6), legend=legend
    )

    in_order: list[_Point] = []
    by_value: dict[str, list[_Point]] = {key: [] for key in keys}
    for search, top in zip(scored, tops, strict=True):
        best: dict[int, float] = {}
        for number, trial in enumerate(search.trials, start=1):
            if trial.score is None:
                continue
            score = trial.score - top
            in_order.append((number, score, trial.stopped))
            for key, value in trial.values.items():
                by_value[key].append((value, score, trial.stopped))
            if not trial.stopped:
                best[number] = max([score, *list(best.values())[-1:]])
        shade = max(0.15, len(scored) ** -0.5)
        panels[0].step(
            list(best), list(best.values()), where="post", color=plotting.BAD, alpha=shade
        )
    _scatter(panels[0], in_order)
    panels[0].locator_params(axis="x", integer=True)
    for axes, key in zip(panels[1:], keys, strict=False):
        scales = {scale for search in scored for scale in search.space.get(key, {})}
        _by_value(axes, key, by_value[key], scales)
    objective = scored[0].objective
    for axes, name in zip(panels, ["trial", *map(key_name, keys)], strict=False):
        axes.set(xlabel=name, ylabel=f"{objective} less the best" if several else objective)
    if count > len(keys) + 1:
        _importance(panels[-1], scored, keys)

    caption = "Scores by trial and by each setting's value."
    if several:
        caption += f" {len(scored)} searches are overlaid; the table charts each one alone."
    runs = [campaign.records.get(trial.run) for s in scored for trial in s.trials]
    if diverged := sum(record is not None and record.outcome == "diverged" for record in runs):
        caption += f" {plural(diverged, 'trial')} diverged; the table marks them with a cross."
    return [plotting.finish(canvas, f"trials_{study.name}", f"Trials of {study.name}", caption)]


_FINISHED: dict[str, Any] = {"marker": "o", "linestyle": "", "color": plotting.BLUE}
_STOPPED: dict[str, Any] = _FINISHED | {"color": plotting.GREY, "markerfacecolor": "none"}


def _scatter(axes: Axes, points: Sequence[_Point]) -> None:
    crowded: dict[str, Any] = {"markersize": 2, "alpha": 0.45} if len(points) > 150 else {}
    for stopped, style in ((True, _STOPPED), (False, _FINISHED)):
        chosen = [point for point in points if point[2] == stopped]
        axes.plot([x for x, _, _ in chosen], [y for _, y, _ in chosen], **style | crowded)


def _by_value(axes: Axes, key: str, points: Sequence[_Point], scales: set[str]) -> None:
    values = sorted({value for value, _, _ in points}, key=lambda value: paper_order(key, value))
    if "choice" in scales:
        places = {value: place for place, value in enumerate(values)}
        _scatter(axes, [(places[value], score, stopped) for value, score, stopped in points])
        axes.set_xticks(range(len(values)), [plotting.short(setting_text(v), 14) for v in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    _scatter(axes, points)
    if scales == {"log"}:
        axes.set_xscale("log")
        plotting.plain_log_ticks(axes.xaxis, values[0], values[-1])


def _importance(axes: Axes, scored: list[SearchSummary], keys: list[str]) -> None:
    for place, key in enumerate(keys):
        if shares := [100 * s.importance[key] for s in scored if key in s.importance]:
            axes.barh(place, statistics.fmean(shares), height=0.4, color="#9cc7e0")
            if len(shares) > 1:
                axes.plot(shares, [place] * len(shares), "|", color=plotting.BLUE, alpha=0.6)
        axes.text(1, place - 0.24, plotting.short(key_name(key), 40), size=7, va="bottom")
    axes.set(xlabel="importance (%)", xlim=(0, 100), ylim=(len(keys) - 0.6, -0.8), yticks=[])
