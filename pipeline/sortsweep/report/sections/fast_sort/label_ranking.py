"""The report's part for the kind `label_ranking`."""

from dataclasses import replace
from typing import NamedTuple

from sortsweep.parts.tasks.ranking import SPEARMAN
from sortsweep.report.evidence.claims import SLIDES, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import Comparison, Measure, counterpart, difference
from sortsweep.report.rendering.document import Content, Figure, Table, TableEntry, row
from sortsweep.report.rendering.plotting import BAD, DOT, GOOD, GREY, INK, Chart
from sortsweep.report.results import ProfileResults, StudyResults, by_label, naming
from sortsweep.report.sections.contribution import Contribution
from sortsweep.report.sections.entries import score_entry
from sortsweep.report.sections.fast_sort import shared
from sortsweep.report.sections.layouts import grid
from sortsweep.store.results import CellResult

_OUTCOMES = {1: ("win", GOOD), 0: ("tie", GREY), -1: ("loss", BAD)}  # by the side of the interval


class _Pair(NamedTuple):
    """One data set, with a soft rank and without."""

    soft: CellResult
    plain: CellResult
    side: int
    gain: str


def contribute(profile: ProfileResults) -> Contribution:
    return shared.contribution(
        profile, "label_ranking", "Label ranking", _contents, claims_of=_claims
    )


def _measure(study: StudyResults | None) -> Measure:
    return Measure(SPEARMAN, resolution=1e-3, folds=shared.folds(study))


def _pair(study: StudyResults, soft: CellResult) -> _Pair | None:
    """It needs two folds in common with least squares."""
    plain = counterpart(soft, study.started, method="least_squares")
    if plain and plain is not soft and (gain := _measure(study).lead(soft, plain)):
        return _Pair(soft, plain, gain.side(), gain.text(SPEARMAN.digits))
    return None


def _pairs(study: StudyResults) -> dict[str, list[_Pair]]:
    """By method."""
    methods = by_label(study.started, shared.line_keys(study, "task")).items()
    found = {
        name: [pair for r in results if (pair := _pair(study, r))] for name, results in methods
    }
    return {name: pairs for name, pairs in found.items() if pairs}


def _tally(pairs: list[_Pair]) -> list[str]:
    return [str(sum(pair.side == side for pair in pairs)) for side in _OUTCOMES]


def _contents(study: StudyResults, name: str) -> list[Content]:
    keys = shared.line_keys(study, "task")
    name_of = naming(study.started, keys)

    def place(result: CellResult) -> tuple[str, list[str], str]:
        return "", [result.cell.settings["task"]], name_of(result)

    def entry(result: CellResult) -> TableEntry:
        pair = _pair(study, result)
        gain = f"{_OUTCOMES[pair.side][0]}: {pair.gain}" if pair else ""
        return score_entry(result, [gain], metrics=[SPEARMAN])

    methods = by_label(study.started, keys)
    scores = Table(
        name,
        study.title,
        "Spearman's correlation on the test rows, as mean ± deviation over the folds. Under a soft "
        "rank's score is its gain over least squares, the same linear model without one.",
        ["Data set", *methods],
        grid(study.started, methods, place, entry),
    )
    if not (pairs := _pairs(study)):
        return [scores]
    counts = Table(
        f"{name}_counts",
        "Data sets on which the soft rank does better and worse",
        "A win or a loss needs the 95% interval of the difference, paired by fold, to exclude 0. "
        "Folds share training rows, so the interval is widened by Nadeau and Bengio's correction.",
        ["Soft rank", "Wins", "Ties", "Losses"],
        [row(method, *_tally(found)) for method, found in pairs.items()],
    )
    return [counts, _scatter(name, study.title, pairs), scores]


def _scatter(name: str, title: str, pairs: dict[str, list[_Pair]]) -> Figure:
    chart = Chart((2.6, 2.6))
    for method, found in pairs.items():
        axes = chart.panel(method, x="without a soft rank", y="with it")
        for side, (outcome, colour) in _OUTCOMES.items():
            x = [pair.plain.means[SPEARMAN.test] for pair in found if pair.side == side]
            y = [pair.soft.means[SPEARMAN.test] for pair in found if pair.side == side]
            axes.plot(x, y, zorder=3, **chart.key(outcome, DOT | {"color": colour}))
        extent = (min(0, *axes.dataLim.min) - 0.03, 1.03)
        axes.plot(extent, extent, color=INK, linewidth=0.5)
        axes.set(xlim=extent, ylim=extent)
    return chart.finish(
        f"{name}_scatter",
        f"{title}: with and without the soft rank",
        "A point is a data set's mean Spearman correlation. Above the line, the soft rank helps.",
    )


def _claims(study: StudyResults | None) -> list[Claim]:
    hypothesis = Hypothesis(
        "claim_label_ranking",
        "On average, the soft rank helps label ranking",
        SLIDES,
        "Test Spearman correlation with the soft rank less that without it",
        _measure(study),
    )
    if not (study and (pairs := _pairs(study))):
        return [judge(hypothesis, [])]
    tasks = dict.fromkeys(result.cell.settings["task"] for result in study.results)
    comparisons = [
        Comparison(
            method,
            tasks | {p.soft.cell.settings["task"]: difference(p.soft, p.plain) for p in found},
        )
        for method, found in pairs.items()
    ]
    claim = judge(hypothesis, comparisons)
    tallies = " and ".join("/".join(_tally(found)) for found in pairs.values())
    return [replace(claim, finding=f"{claim.finding} Data sets won/tied/lost: {tallies}.")]
