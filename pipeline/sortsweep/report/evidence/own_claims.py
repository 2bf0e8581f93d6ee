"""Our own questions, which are judged from our own studies. docs/results.md gives their design."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from sortsweep.report.evidence.claims import OURS, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import ACCURACY, Comparison, Contest, changes, counterpart
from sortsweep.report.evidence.reproduction import MARGIN
from sortsweep.report.names import label, listed
from sortsweep.report.results import has_ended
from sortsweep.settings.values import Settings
from sortsweep.store.results import CellResult

_AS_GOOD = Hypothesis(
    "claim_match",
    f"With equal tuning, error-free sorting comes within {MARGIN:g} point of every other sorter",
    OURS,
    "Test acc_em of the error-free network, with the paper's sigmoid, less that of the other",
    threshold=-MARGIN,
    central=True,
)
_BEATS_DIFFSORT = Hypothesis(
    "claim_match_diffsort",
    "After separate searches, error-free sorting beats Diffsort in some case",
    OURS,
    "Test acc_em of the error-free network less that of Diffsort with the same sigmoid",
    somewhere=True,
    central=True,
)
# Two searches end on different steepnesses, so only this one isolates the hard loss.
_ADDS = Hypothesis(
    "claim_match_hard_loss",
    "At equal steepness, the hard loss adds in some case",
    OURS,
    "Test acc_em of an error-free entrant less that of the same settings with λ = 0",
    somewhere=True,
    central=True,
)
_ATTENTION = Hypothesis(
    "claim_attention",
    "Attending within the sequence beats the released code's attention",
    OURS,
    "Test acc_em with attention within the sequence, less that with attention across the batch",
)
_ADDS_TO_OURS = Hypothesis(
    "claim_hard_loss_beyond",
    "The hard loss adds to our own scorers",
    OURS,
    "Test acc_em with the hard loss less that without it, in the ablation of our scorers",
    somewhere=True,
)


def is_over(contest: Contest) -> bool:
    """A verdict from the seeds that happen to have finished would break a match's design."""
    return all(result.cell.skipped or has_ended(result) for result in contest.results)


def match_claims(decided: Sequence[Contest], controls: Sequence[Contest]) -> list[Claim]:
    entrants = [(c, r) for c in decided for r in c.results if _method(r) == "error_free"]

    def against(is_rival: Callable[[Settings, str], bool]) -> list[Comparison]:
        return [
            contest.comparison(f"against {contest.label(other)}", ours, other)
            for contest, ours in entrants
            for other in contest.results
            if _method(other) != "error_free" and is_rival(ours.cell.settings, _method(other))
        ]

    as_good = judge(_AS_GOOD, against(lambda ours, _: ours["sigmoid"] == "optimal"))
    if best := listed((c.label(ACCURACY.ranked(c.results)[0]) for c in decided), " or "):
        as_good = replace(as_good, grounds=f"the best is {best}; {as_good.grounds}")
    same_sigmoid = against(lambda ours, method: method == f"diffsort_{ours['sigmoid']}")
    # A control that was written for another winner of the search is paired with nothing.
    controlled = [
        contest.comparison(contest.label(ours), ours, control)
        for contest, ours in entrants
        for control in (result for each in filter(is_over, controls) for result in each.results)
        if control.cell.settings == ours.cell.settings | {"hard_weight": 0}
    ]
    return [as_good, judge(_BEATS_DIFFSORT, same_sigmoid), judge(_ADDS, controlled)]


def _method(result: CellResult) -> str:
    return str(result.cell.settings["method"])


def attention_claim(contests: Sequence[Contest]) -> Claim:
    comparisons = [
        contest.comparison(label(ours.cell.settings, ["method", "scorer"]), ours, other)
        for contest in contests
        for ours in contest.results
        if ours.cell.settings.get("attention") == "within"
        and (other := counterpart(ours, contest.results, attention="released"))
    ]
    return judge(_ATTENTION, comparisons)


def ablation_claim(contests: Sequence[Contest]) -> Claim:
    comparisons = [
        contest.comparison(label(ours.cell.settings, ["hard_weight"]), ours, recipe)
        for contest in contests
        if not (recipe := contest.results[0]).cell.settings.get("hard_weight")
        for ours in contest.results
        if ours.cell.settings.get("hard_weight")
        and set(changes(ours, recipe)) <= {"method", "hard_weight"}
    ]
    return judge(_ADDS_TO_OURS, comparisons)
