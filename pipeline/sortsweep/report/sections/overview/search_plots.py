"""The trials of a study's searches, and each setting's importance."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from matplotlib.axes import Axes

from sortsweep.report.evidence.trials import ScoredTrial, SearchHistory
from sortsweep.report.names import key_name, paper_order, value_name
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import DOT, Chart, Style, method_colour, short
from sortsweep.report.results import StudyResults, grouped
from sortsweep.text import plural, setting_text

_CROWD = 150  # points in a panel


def trials_figure(study: StudyResults, found: Sequence[SearchHistory]) -> list[Figure]:
    """One figure, or none before the first score."""
    searches = [search for search in found if search.scored]
    if not searches:
        return []
    score, caption = searches[0].summary.objective, "Scores by trial and by each setting's value."
    if (
        len(
            {
                (s.settings.get("task"), s.settings.get("n"), s.settings.get("fold"))
                for s in searches
            }
        )
        > 1
    ):
        # Problems differ far more than one cell's trials do.
        searches, score = list(map(_from_its_best, searches)), f"{score} less its search's best"
    if diverged := sum(len(search.diverged) for search in found):
        caption += f" {plural(diverged, 'trial')} diverged, with no score to show."
    caption += " A line follows a search's best so far."
    if not all(trial.whole for search in searches for trial in search.scored):
        caption += " A hollow trial has not had all its steps."

    keys = list(dict.fromkeys(key for search in searches for key in search.summary.space))
    chart = Chart((2.6, 1.7))
    axes = chart.panel(x="trial", y=score)
    for method, own in grouped(searches, _method).items():
        name = own[0].cell if len(own) == 1 else value_name("method", method)
        style = chart.key(name, {"color": method_colour(method)})
        for best in (search.best_so_far() for search in own):
            axes.step(
                list(best), list(best.values()), where="post", alpha=len(own) ** -0.5, **style
            )
    _scatter(axes, searches, lambda trial: trial.number)
    axes.locator_params(axis="x", integer=True)
    for key in keys:
        _by_value(chart.panel(x=key_name(key), y=score), key, searches)
    if any(search.summary.importance for search in searches):
        _importance(chart.panel(x="importance (%)"), searches, keys)
    return [chart.finish(f"trials_{study.name}", f"Trials: {study.title}", caption)]


def _method(search: SearchHistory) -> str:
    return str(search.settings.get("method"))


def _from_its_best(search: SearchHistory) -> SearchHistory:
    top = max(trial.score for trial in search.scored)
    return replace(search, scored=[replace(t, score=t.score - top) for t in search.scored])


def _scatter(
    axes: Axes, searches: Sequence[SearchHistory], place: Callable[[ScoredTrial], Any]
) -> None:
    is_crowded = sum(len(search.scored) for search in searches) > _CROWD
    size: Style = {"markersize": 2, "alpha": 0.6} if is_crowded else {}
    for method, own in grouped(searches, _method).items():
        placed = (trial for search in own for trial in search.scored if place(trial) is not None)
        for whole, trials in grouped(placed, lambda trial: trial.whole).items():
            style: Style = (
                DOT | size | {"color": method_colour(method), "mfc": None if whole else "none"}
            )
            axes.plot(list(map(place, trials)), [trial.score for trial in trials], **style)


def _by_value(axes: Axes, key: str, searches: Sequence[SearchHistory]) -> None:
    scales = {scale for search in searches for scale in search.summary.space.get(key, {})}
    if "choice" not in scales:
        _scatter(axes, searches, lambda trial: trial.values.get(key))
        axes.set_xscale("log" if scales == {"log"} else "linear")
        return
    tried = {t.values[key] for search in searches for t in search.scored if key in t.values}
    places = {v: place for place, v in enumerate(sorted(tried, key=lambda v: paper_order(key, v)))}
    _scatter(axes, searches, lambda trial: places.get(trial.values.get(key)))
    axes.set_xticks(range(len(places)), [short(setting_text(value), 14) for value in places])
    axes.set_xlim(-0.5, len(places) - 0.5)


def _importance(axes: Axes, searches: Sequence[SearchHistory], keys: Sequence[str]) -> None:
    for place, key in enumerate(keys):
        shares = [
            (s, 100 * s.summary.importance[key]) for s in searches if key in s.summary.importance
        ]
        if shares:
            axes.barh(place, statistics.fmean(x for _, x in shares), height=0.4, color="#e2e2e2")
        for search, share in shares:
            axes.plot(share, place, "|", color=method_colour(_method(search)), ms=6)
        axes.text(1, place - 0.24, short(key_name(key), 40), size=7, va="bottom")
    axes.set(xlim=(0, 100), ylim=(len(keys) - 0.6, -0.8), yticks=[])
