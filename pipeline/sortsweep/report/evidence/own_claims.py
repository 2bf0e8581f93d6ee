"""Our own questions, which are judged from our own studies. docs/results.md gives their design."""

from collections.abc import Sequence

from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.report.evidence.claims import OURS, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import Contest, changes, counterpart
from sortsweep.report.evidence.reproduction import MARGIN
from sortsweep.report.names import label
from sortsweep.report.results import has_ended
from sortsweep.settings.values import Settings
from sortsweep.store.results import CellResult

_AS_GOOD = Hypothesis(
    "claim_match",
    f"With equal tuning, error-free sorting comes within {MARGIN:g} point of every other sorter",
    OURS,
    "Test acc_em of the error-free network, with the paper's sigmoid, less that of the other",
    threshold=-MARGIN,
    scope="each",
    small=True,
    question="With equal tuning, is the error-free network as good as every other sorter?",
    answer="With a model of ours that trains in seconds, its gap to the best is {gap} points.",
)
# Two searches end on different steepnesses, so only this one isolates the hard loss.
_ADDS = Hypothesis(
    "claim_match_hard_loss",
    "With all else equal, the hard loss helps on some task",
    OURS,
    "Test acc_em of a tuned error-free network less that of the same settings with λ = 0",
    scope="some",
    small=True,
    question="Does the hard loss help?",
    answer="With all else equal, its largest mean gain over seeds is {gap} points.",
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
    scope="some",
    small=True,
)


def is_over(contest: Contest) -> bool:
    """A verdict from the seeds that happen to have finished would break a match's design."""
    return all(result.cell.skipped or has_ended(result) for result in contest.results)


def match_claim(decided: Sequence[Contest]) -> Claim:
    comparisons = [
        contest.comparison(f"against {contest.label(other)}", ours, other)
        for contest in decided
        for ours in contest.results
        if _method(ours) == "error_free" and ours.cell.settings["sigmoid"] == "optimal"
        for other in contest.results
        if _method(other) != "error_free"
    ]
    return judge(_AS_GOOD, comparisons)


def control_claim(tuned: Sequence[Contest], controls: Sequence[Contest]) -> Claim:
    """A control that was written for another winner of the search is paired with nothing."""
    comparisons = [
        contest.comparison(label(ours.cell.settings, ["scorer", "sigmoid"]), ours, control)
        for contest in tuned
        for ours in contest.results
        if ours.cell.settings.get("hard_weight")
        for control in (result for each in filter(is_over, controls) for result in each.results)
        if _all_settings(control) == _all_settings(ours) | {"hard_weight": 0}
    ]
    return judge(_ADDS, comparisons)


def _all_settings(result: CellResult) -> Settings:
    """A manifest lacks the settings that came after it, and these had their defaults."""
    return {key: each.default for key, each in Sorting.settings.items()} | result.cell.settings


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
