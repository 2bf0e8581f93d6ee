"""Judge a claim from comparisons of cells."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from sortsweep.report.evidence.comparing import ACCURACY, Comparison, Contrast, Measure
from sortsweep.report.evidence.intervals import signed
from sortsweep.report.evidence.learning import NOT_LEARNED, at_the_floor, has_learned
from sortsweep.store.departures import Departure
from sortsweep.text import plural

Verdict = Literal["holds", "does not hold", "mixed", "cannot tell", "not run"]
# Who makes a claim. Any other source is a section of the error-free paper.
OURS, SLIDES = "ours", "Fast Sort slides"


@dataclass(frozen=True)
class Hypothesis:
    """The claim that a difference in `measure` is above `threshold`.

    Attributes:
        name: Of the claim, and of its table of evidence.
        difference: What is subtracted from what, in words.
        scope: Of how many comparisons it speaks. For "some", one is enough, and for "each", one
            exception refutes it. A "general" claim is mixed if another comparison favours it by
            more than an exception tells against it.
        small: Its runs are short by design, so they count as reduced whatever their settings.
        question, answer: For the opening. The answer may name the deciding `gap` and its `case`.
    """

    name: str
    statement: str
    source: str
    difference: str
    measure: Measure = ACCURACY
    threshold: float = 0.0
    scope: Literal["some", "general", "each"] = "general"
    small: bool = False
    question: str = ""
    answer: str = ""

    @property
    def decisive(self) -> Verdict:
        """The verdict that one comparison can force on the whole claim."""
        return "holds" if self.scope == "some" else "does not hold"


@dataclass(frozen=True)
class Sample:
    """What the runs say of one comparison.

    Attributes:
        used: The contrasts that are evidence, and `values` each seed's mean over them.
        left_out: For each contrast that has results but is no evidence, the reason.
        failed: A cell that the claim favours has not learned where one of its rivals has.
        reduced: Its runs depart from the paper's protocol, or are short by design.
        verdict: None if the comparison does not count.
    """

    label: str
    used: dict[str, Contrast]
    values: list[float]
    diverged: int
    left_out: dict[str, str]
    failed: bool
    reduced: bool
    verdict: Verdict | None = None

    @property
    def mean(self) -> float:
        return statistics.fmean(self.values or [0])

    @property
    def departures(self) -> list[Departure]:
        return [each for c in self.used.values() for _, r in c for each in r.cell.departures]

    def estimate(self, measure: Measure) -> str:
        if interval := measure.interval(self.values):
            return interval.text(measure.metric.digits)
        if self.values:
            return f"{signed(self.values[0], measure.metric.digits)} from one {measure.replicate}"
        return f"no {measure.replicate} in common" if self.used else "–"


@dataclass(frozen=True)
class Claim:
    """A statement with the verdict that the records give it.

    Attributes:
        finding: The figures behind the verdict, in a sentence.
        protocol: What was run to get them.
        hypothesis, samples: Its evidence, if it was judged from comparisons of cells.
        deciding: The comparison that weighs most.
    """

    name: str
    statement: str
    source: str
    verdict: Verdict = "not run"
    finding: str = "The runs that it needs have no results."
    protocol: str = ""
    hypothesis: Hypothesis | None = None
    samples: Sequence[Sample] = ()
    deciding: Sample | None = None
    reduced: bool = False

    @property
    def of_the_paper(self) -> bool:
        return self.source not in (OURS, SLIDES)

    def checked(self, holds: bool, finding: str, protocol: str) -> "Claim":
        """For a statement that needs no interval."""
        verdict: Verdict = "holds" if holds else "does not hold"
        return replace(self, verdict=verdict, finding=finding, protocol=protocol)


def judge(test: Hypothesis, comparisons: Sequence[Comparison]) -> Claim:
    claim = partial(Claim, test.name, test.statement, test.source, hypothesis=test)
    tried = [_sample(each, test) for each in comparisons if any(each.contrasts.values())]
    among = sum(bool(sample.used or sample.failed) for sample in tried)
    tried = [replace(sample, verdict=_verdict(test, sample, among)) for sample in tried]
    samples = [sample for sample in tried if sample.verdict]
    if not tried:
        return claim()
    if not any(sample.used for sample in samples):
        return claim("cannot tell", "Its cells have learned too little to compare.", samples=tried)

    deciding = _deciding(test, samples)
    verdict = _overall(test, samples, deciding)
    reduced = any(sample.reduced for sample in samples)
    used = sum(len(sample.used) for sample in samples)
    wanted = sum(len(comparison.contrasts) for comparison in comparisons)
    counts = [len(sample.values) for sample in samples if sample.used]
    seeds = plural(max(counts), test.measure.replicate)
    seeds = seeds if min(counts) == max(counts) else f"{min(counts)} to {seeds}"
    protocol = "Reduced" if reduced else "Full"
    return claim(
        verdict,
        _finding(test, samples, deciding, verdict),
        f"{protocol} protocol, {seeds}, {used} of {plural(wanted, 'difference')}.",
        samples=tried,
        deciding=deciding if deciding.values else None,
        reduced=reduced,
    )


def _sample(comparison: Comparison, test: Hypothesis) -> Sample:
    ran = {name: contrast for name, contrast in comparison.contrasts.items() if contrast}
    diverged = {r.run for c in ran.values() for _, cell in c for r in cell.diverged.values()}
    by_seed = {name: test.measure.differences(contrast) for name, contrast in ran.items()}
    # A length that has one seed must not cut the others down to one.
    by_seed = {name: found for name, found in by_seed.items() if len(found) > 1} or by_seed
    left_out = {name: why for name in by_seed if (why := _why_no_evidence(ran[name], test))}
    failed = any(_fails_alone(ran[name]) for name in left_out)
    usable = [name for name in by_seed if name not in left_out]
    reduced = [name for name in usable if any(r.cell.departures for _, r in ran[name])]
    # Short runs lie close together, so averaging them in would dilute a gap at full length.
    if len(reduced) < len(usable):
        left_out |= dict.fromkeys(reduced, "reduced")
    by_seed = {name: found for name, found in by_seed.items() if name not in left_out}
    seeds = sorted(set.intersection(*map(set, by_seed.values()))) if by_seed else []
    values = [statistics.fmean(found[seed] for found in by_seed.values()) for seed in seeds]
    used = {name: ran[name] for name in by_seed}
    is_reduced = test.small or any(name in used for name in reduced)
    return Sample(comparison.label, used, values, len(diverged), left_out, failed, is_reduced)


def _why_no_evidence(contrast: Contrast, test: Hypothesis) -> str:
    results = [result for _, result in contrast]
    if False in map(has_learned, results):
        return NOT_LEARNED
    is_low = test.measure == ACCURACY and at_the_floor(results, test.threshold)
    return "acc_em near 0" if is_low else ""


def _fails_alone(contrast: Contrast) -> bool:
    """Leaving such a contrast out in silence would flatter the claim."""
    outcomes = {(weight > 0, has_learned(result)) for weight, result in contrast}
    return {(True, False), (False, True)} <= outcomes


def _verdict(test: Hypothesis, sample: Sample, among: int) -> Verdict | None:
    if not (sample.used or sample.failed):
        return None
    plain, strict = (test.measure.interval(sample.values, count) for count in (1, among))
    # Judging from the seeds that did not diverge would flatter the method that did.
    if plain is None or strict is None or sample.diverged:
        return "cannot tell"
    # The outcome that one comparison can force on the claim needs the corrected interval.
    to_hold, to_fail = (strict, plain) if test.scope == "some" else (plain, strict)
    if to_hold.low > test.threshold:
        return "cannot tell" if sample.failed else "holds"
    return "does not hold" if to_fail.high < test.threshold else "cannot tell"


def _overall(test: Hypothesis, samples: Sequence[Sample], deciding: Sample) -> Verdict:
    verdicts = {sample.verdict for sample in samples if sample.verdict}
    if test.decisive not in verdicts:
        return verdicts.pop() if len(verdicts) == 1 else "cannot tell"
    shortfall = test.threshold - deciding.mean
    favoured = any(s.values and s.mean - test.threshold > shortfall for s in samples)
    return "mixed" if favoured and test.scope == "general" else test.decisive


def _deciding(test: Hypothesis, samples: Sequence[Sample]) -> Sample:
    """One that forces the verdict, or else the one that comes nearest to doing so."""

    def weight(sample: Sample) -> tuple[bool, int, float]:
        # One seed's difference is mostly noise, and the most extreme of many even more so.
        seeds = min(len(sample.values), 2)
        sign = 1 if test.scope == "some" else -1
        return sample.verdict == test.decisive, seeds, sample.mean * sign

    return max(samples, key=weight)


def _finding(
    test: Hypothesis, samples: Sequence[Sample], deciding: Sample, verdict: Verdict
) -> str:
    def quoted(sample: Sample) -> str:
        return f"{sample.estimate(test.measure)} ({sample.label})."

    finding = quoted(deciding)
    if verdict == "mixed":
        best = max((sample for sample in samples if sample.values), key=lambda sample: sample.mean)
        finding += f" Most favourable: {quoted(best)}"
    if any(sample.diverged for sample in samples):
        finding += " Some runs diverged."
    if len(samples) == 1:
        return finding
    counts = Counter(sample.verdict for sample in samples)
    tally = (
        f"{len(samples)} comparisons, {counts['holds']} for it, {counts['does not hold']} against "
        f"and {counts['cannot tell']} open"
    )
    if alone := sum(len(sample.values) == 1 for sample in samples):
        tally += f", {alone} of them for having one {test.measure.replicate}"
    role = "Most favourable" if test.scope == "some" else "Least favourable"
    if deciding.verdict == test.decisive:
        role = "Shown by" if test.scope == "some" else "Against"
    return f"Of {tally}. {role}: {finding}"
