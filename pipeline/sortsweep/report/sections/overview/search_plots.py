"""The trials of a study's searches, and each setting's importance."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.axes import Axes

from sortsweep.report.evidence.trials import ScoredTrial, SearchHistory
from sortsweep.report.names import key_name, paper_order
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import BAD, BLUE, DOT, GREY, Chart, Style, short
from sortsweep.report.results import StudyResults
from sortsweep.text import plural, setting_text

_WHOLE: Style = DOT | {"color": BLUE}
_CUT_SHORT: Style = _WHOLE | {"color": GREY, "markerfacecolor": "none"}
_CROWD = 150  # points in a panel


def trials_figure(study: StudyResults, found: Sequence[SearchHistory]) -> list[Figure]:
    """One figure, or none before the first score."""
    searches = [search for search in found if search.scored]
    if not searches:
        return []
    score, caption = searches[0].summary.objective, "Scores by trial and by each setting's value."
    if len(searches) > 1:
        # Cells differ far more than one cell's trials do.
        searches, score = list(map(_from_its_best, searches)), f"{score} less the best"
        caption += f" {len(searches)} searches are overlaid; the table charts each one alone."
    if diverged := sum(len(search.diverged) for search in found):
        caption += f" {plural(diverged, 'trial')} diverged, with no score to show."

    trials = [trial for search in searches for trial in search.scored]
    keys = list(dict.fromkeys(key for search in searches for key in search.summary.space))
    chart = Chart()
    axes = chart.panel(x="trial", y=score)
    style, shade = chart.key("best so far", {"color": BAD}), max(0.15, len(searches) ** -0.5)
    for best in (search.best_so_far() for search in searches):
        axes.step(list(best), list(best.values()), where="post", alpha=shade, **style)
    _scatter(axes, [(trial.number, trial) for trial in trials])
    axes.locator_params(axis="x", integer=True)
    if not all(trial.whole for trial in trials):
        chart.key("all its steps", _WHOLE)
        chart.key("fewer steps", _CUT_SHORT)
    for key in keys:
        scales = {scale for search in searches for scale in search.summary.space.get(key, {})}
        tried = [trial for trial in trials if key in trial.values]
        _by_value(chart.panel(x=key_name(key), y=score), key, tried, scales)
    if any(search.summary.importance for search in searches):
        _importance(chart.panel(x="importance (%)"), searches, keys)
    return [chart.finish(f"trials_{study.name}", f"Trials: {study.title}", caption)]


def _from_its_best(search: SearchHistory) -> SearchHistory:
    top = max(trial.score for trial in search.scored)
    return replace(search, scored=[replace(t, score=t.score - top) for t in search.scored])


def _scatter(axes: Axes, points: Sequence[tuple[float, ScoredTrial]]) -> None:
    crowded: Style = {"markersize": 2, "alpha": 0.45} if len(points) > _CROWD else {}
    for whole, style in ((False, _CUT_SHORT), (True, _WHOLE)):
        chosen = [(x, trial.score) for x, trial in points if trial.whole == whole]
        axes.plot([x for x, _ in chosen], [y for _, y in chosen], **style | crowded)


def _by_value(axes: Axes, key: str, trials: Sequence[ScoredTrial], scales: set[str]) -> None:
    values = sorted({trial.values[key] for trial in trials}, key=lambda v: paper_order(key, v))
    if "choice" in scales:
        places = {value: place for place, value in enumerate(values)}
        _scatter(axes, [(places[trial.values[key]], trial) for trial in trials])
        axes.set_xticks(range(len(values)), [short(setting_text(v), 14) for v in values])
        axes.set_xlim(-0.5, len(values) - 0.5)
        return
    _scatter(axes, [(trial.values[key], trial) for trial in trials])
    if scales == {"log"}:
        axes.set_xscale("log")


def _importance(axes: Axes, searches: Sequence[SearchHistory], keys: Sequence[str]) -> None:
    importances = [search.summary.importance for search in searches]
    for place, key in enumerate(keys):
        if shares := [100 * found[key] for found in importances if key in found]:
            axes.barh(place, statistics.fmean(shares), height=0.4, color="#9cc7e0")
            if len(shares) > 1:
                axes.plot(shares, [place] * len(shares), "|", color=BLUE, alpha=0.6)
        axes.text(1, place - 0.24, short(key_name(key), 40), size=7, va="bottom")
    axes.set(xlim=(0, 100), ylim=(len(keys) - 0.6, -0.8), yticks=[])
