"""The match of all sorters on our own scorers. docs/match.md gives its design."""

import statistics
from dataclasses import dataclass, replace
from typing import Any

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, StudyResults, compute_seconds
from sortsweep.report.claims import Comparison, accuracy_test, judge
from sortsweep.report.document import Block, Contribution, Entry, Figure, Section, Table, row
from sortsweep.report.entries import accuracy_entry, fold_reason, paired_gap, study_rows
from sortsweep.report.intervals import ACCURACY_RESOLUTION, Interval, differences, t_interval
from sortsweep.report.names import joined, label, problem_name, value_name
from sortsweep.report.reproduction import MARGIN
from sortsweep.report.sections.sorting import own_study
from sortsweep.store.results import CellResult

TABLE, CONTROL = "match", "match_control"  # as studies name them under `table`

_ERROR_FREE, _PAPERS_SIGMOID = "error_free", "optimal"
_INTRODUCTION = (
    "Every sorter trains the same small scorer of ours, with the same search budget and the same "
    "seeds. This is no reproduction: the runs are short, and none can be compared with the paper. "
    "The sentences below allow for all of a sorter's rivals at once, so they are more cautious "
    "than the tables' intervals."
)
_AS_GOOD = accuracy_test(
    "claim_match",
    f"With equal tuning, error-free sorting comes within {MARGIN:g} point of every other sorter",
    "ours",
    "Test acc_em of the error-free network, with the paper's sigmoid, less that of the other",
    threshold=-MARGIN,
    central=True,
)
_BEATS_DIFFSORT = accuracy_test(
    "claim_match_diffsort",
    "After separate searches, error-free sorting beats Diffsort in some case",
    "ours",
    "Test acc_em of the error-free network less that of Diffsort with the same sigmoid",
    somewhere=True,
    central=True,
)
# Two searches end on different steepnesses, so only this one isolates the hard loss.
_ADDS = accuracy_test(
    "claim_match_hard_loss",
    "At equal steepness, the hard loss adds in some case",
    "ours",
    "Test acc_em of an error-free entrant less that of the same settings with λ = 0",
    somewhere=True,
    central=True,
)


@dataclass(frozen=True)
class _Contest:
    """One task. `ranked` are the entrants that have a score, the best on validation first."""

    study: StudyResults
    ranked: list[CellResult]

    @property
    def name(self) -> str:
        return problem_name(self.study.results[0].cell.settings)

    def lead_over(self, other: CellResult) -> Interval | None:
        """The best entrant's lead, in an interval that holds for all its rivals at once."""
        sample = differences([(1, self.ranked[0]), (-1, other)], "test_em")
        risk = 0.05 / (len(self.ranked) - 1)
        return t_interval(list(sample.values()), risk=risk, resolution=ACCURACY_RESOLUTION)


def shows(study: StudyResults) -> bool:
    return _is_contest(study) or study.manifest.table == CONTROL


def _is_contest(study: StudyResults) -> bool:
    """One that has gained other axes gets the table of any other study."""
    manifest = study.manifest
    return manifest.table == TABLE and set(manifest.axes) - {"sigmoid"} == {"method"}


def contribute(campaign: Campaign) -> Contribution:
    studies = list(filter(shows, campaign.of_kind("sorting")))
    if not studies:
        return Contribution()
    contests = [_contest(study) for study in studies if _is_contest(study)]
    controls = [study for study in studies if not _is_contest(study)]
    # A verdict from the seeds that happen to have finished would break the design.
    decided = [c for c in contests if _is_over(c.study) and len(c.ranked) > 1]
    blocks: list[Block] = [_INTRODUCTION, *map(_outcome, decided)]
    blocks += [_figure(decided)] if decided else []
    blocks += [*map(_table, contests), *map(own_study.table, controls)]
    plain = [result for study in controls if _is_over(study) for result in study.results]
    as_good = judge(_AS_GOOD, [found for c in decided for found in _against_others(c)])
    best = " or ".join(dict.fromkeys(_entrant(contest.ranked[0]) for contest in decided))
    claims = [
        replace(as_good, grounds=f"the best is {best}; {as_good.grounds}") if best else as_good,
        judge(_BEATS_DIFFSORT, [found for c in decided for found in _against_diffsort(c)]),
        judge(_ADDS, [found for c in decided for found in _against_controls(c, plain)]),
    ]
    cells = [cell for study in studies for cell in study_rows(study)]
    return Contribution([Section("A match of all sorters", blocks)], claims, cells)


def _is_over(study: StudyResults) -> bool:
    cells = (result for result in study.results if not result.cell.skipped)
    return all(len(r.finished | r.diverged) == len(r.cell.seeds) for r in cells)


def _contest(study: StudyResults) -> _Contest:
    scored = [result for result in study.results if "valid_em" in result.means]
    return _Contest(study, sorted(scored, key=lambda r: (bool(r.diverged), -r.means["valid_em"])))


def _entrant(result: CellResult) -> str:
    settings = result.cell.settings
    name = value_name("method", settings["method"])
    if settings["method"] != _ERROR_FREE:
        return name
    return f"{name}, {value_name('method', _diffsort_like(result)).rpartition(', ')[2]}"


def _diffsort_like(result: CellResult) -> str:
    return f"diffsort_{result.cell.settings['sigmoid']}"


def _seconds(result: CellResult) -> float:
    return statistics.fmean(map(compute_seconds, result.finished.values()))


def _error_free(contest: _Contest) -> list[CellResult]:
    return [r for r in contest.study.results if r.cell.settings["method"] == _ERROR_FREE]


def _comparison(contest: _Contest, ours: CellResult, other: CellResult) -> Comparison:
    contrast = [(1.0, ours), (-1.0, other)] if ours.started and other.started else None
    name = f"{contest.name}, against {_entrant(other)}"
    return Comparison(name, {label(ours.cell.settings, ["n"]): contrast})


def _against_others(contest: _Contest) -> list[Comparison]:
    return [
        _comparison(contest, ours, other)
        for ours in _error_free(contest)
        if ours.cell.settings["sigmoid"] == _PAPERS_SIGMOID
        for other in contest.study.results
        if other.cell.settings["method"] != _ERROR_FREE
    ]


def _against_diffsort(contest: _Contest) -> list[Comparison]:
    return [
        _comparison(contest, ours, other)
        for ours in _error_free(contest)
        for other in contest.study.results
        if other.cell.settings["method"] == _diffsort_like(ours)
    ]


def _against_controls(contest: _Contest, controls: list[CellResult]) -> list[Comparison]:
    """A control that was written for another winner of the search is paired with nothing."""
    return [
        replace(_comparison(contest, ours, control), label=f"{contest.name}, {_entrant(ours)}")
        for ours in _error_free(contest)
        for control in controls
        if control.cell.settings == ours.cell.settings | {"hard_weight": 0}
    ]


def _outcome(contest: _Contest) -> str:
    best, *rivals = contest.ranked
    leads = [(_entrant(rival), contest.lead_over(rival)) for rival in rivals]
    ahead = [name for name, lead in leads if lead and lead.high < 0]
    close = [(name, lead) for name, lead in leads if lead and lead.low <= 0 <= lead.high]
    beaten = sum(bool(lead and lead.low > 0) for _, lead in leads)
    parts = [
        f"On {contest.name}, the best on validation is “{_entrant(best)}”, with a test acc_em of "
        f"{best.means['test_em']:.1f}. It is ahead of {beaten} of its {len(rivals)} rivals."
    ]
    if close:
        largest = max(max(-lead.low, lead.high) for _, lead in close)
        names = joined(f"“{name}”" for name, _ in close)
        parts.append(f"It cannot be told from {names}: no gap is above {largest:.1f} points.")
    if ahead:
        parts.append(f"On test it is behind {joined(f'“{name}”' for name in ahead)}.")
    return " ".join(parts)


def _table(contest: _Contest) -> Table:
    study, ranked = contest.study, contest.ranked
    rows = []
    for result in [*ranked, *(r for r in study.results if "valid_em" not in r.means)]:
        is_rival = result.finished and result is not ranked[0]
        rows.append(
            row(
                _entrant(result),
                _tuned(result),
                result.text("valid_em"),
                accuracy_entry(result),
                paired_gap(result, ranked[0]) if is_rival else Entry("–", faint=True),
                f"{_seconds(result):,.1f} s" if result.finished else "–",
            )
        )
    return Table(
        f"study_{study.name}",
        f"The match on {contest.name}",
        "The best on validation comes first. Scores are in percent, as mean ± deviation over "
        "seeds. A gap is in test acc_em, paired by seed, with a 95% interval for that row alone. "
        "The time is that of one whole run, with its scorer, validation and test.",
        [
            "Sorter",
            "Tuned to",
            "Validation acc_em",
            "Test acc_em (acc_ew)",
            "Gap to the best",
            "Time",
        ],
        rows,
        folded=fold_reason(study.results),
    )


def _tuned(result: CellResult) -> str:
    winner = result.cell.search.winner if result.cell.search else None
    rounded = {
        k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in (winner or {}).items()
    }
    return label(rounded, rounded) or "–"


def _figure(contests: list[_Contest]) -> Figure:
    results = {_entrant(r): r for contest in contests for r in contest.ranked}
    styles = {name: _style(result) for name, result in sorted(results.items())}
    legend = [plotting.legend_key(name, **style) for name, style in styles.items()]
    canvas, panels = plotting.panels(len(contests), size=(2.8, 2.2), legend=legend)
    for axes, contest in zip(panels, contests, strict=True):
        for result in contest.ranked:
            mean, deviation = result.means["test_em"], result.deviations.get("test_em")
            axes.errorbar(_seconds(result), mean, deviation, lw=0.8, **styles[_entrant(result)])
        axes.set(title=contest.name, xlabel="seconds for a run", ylabel="test acc_em (%)")
    caption = "Up is more accurate, and left is faster. Bars are one deviation over seeds."
    return plotting.finish(canvas, "match", "The match: accuracy against time", caption)


def _style(result: CellResult) -> dict[str, Any]:
    settings = result.cell.settings
    is_variant = settings["method"] == _ERROR_FREE and settings["sigmoid"] != _PAPERS_SIGMOID
    colour = plotting.METHOD_COLOURS.get(settings["method"], plotting.INK)
    return {"color": colour, "marker": "D" if is_variant else "o", "ms": 5, "linestyle": ""}
