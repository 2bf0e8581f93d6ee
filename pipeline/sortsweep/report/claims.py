"""Judge a claim from differences that are paired by seed or fold."""

import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from sortsweep.report.document import Claim, Entry, Table, Verdict, row
from sortsweep.report.intervals import (
    ACCURACY_RESOLUTION,
    Contrast,
    Interval,
    differences,
    signed,
    t_interval,
)
from sortsweep.report.learning import NOT_LEARNED, at_the_floor, has_learned
from sortsweep.report.names import sentence
from sortsweep.report.recipes import merged
from sortsweep.text import plural

_RISK = 0.05


@dataclass(frozen=True)
class Comparison:
    """One line of evidence. A seed's difference is its mean over the contrasts.

    Attributes:
        contrasts: By the name of what they are averaged over, such as "n = 3". None stands for
            one whose cells have not all been run.
    """

    label: str
    contrasts: dict[str, Contrast | None]


@dataclass(frozen=True)
class Test:
    """The claim that a difference in `metric` is above `threshold`.

    Attributes:
        name: Of its table of evidence.
        difference: What is subtracted from what, in words.
        somewhere: One comparison is enough. Otherwise the claim is about all of them.
        resolution: The least deviation that an interval assumes.
        central: The opening gives the claim, whatever its verdict.
    """

    name: str
    statement: str
    source: str
    difference: str
    metric: str
    threshold: float = 0.0
    somewhere: bool = False
    resolution: float = 0.0
    digits: int = 1
    replicate: str = "seed"
    central: bool = False


accuracy_test = partial(Test, metric="test_em", resolution=ACCURACY_RESOLUTION)


@dataclass(frozen=True)
class _Sample:
    """
    Attributes:
        left_out: For each contrast that has results but is no evidence, the reason.
        failed: A cell that the claim favours has not learned where one of its rivals has.
    """

    label: str
    used: dict[str, Contrast]
    values: list[float]
    diverged: int
    left_out: dict[str, str]
    failed: bool


def judge(test: Test, comparisons: Sequence[Comparison]) -> Claim:
    claim = partial(Claim, test.statement, test.source, central=test.central)
    tried = [s for comparison in comparisons if (s := _sample(comparison, test.metric))]
    if not tried:
        return claim("not run", "None of its comparisons has results.")
    samples = [sample for sample in tried if sample.used or sample.failed]
    evidence = _evidence(test, tried, len(samples))
    if not any(sample.used for sample in samples):
        return claim("cannot tell", "Its cells have learned too little to compare.", "", evidence)

    verdicts = [_verdict(test, sample, len(samples)) for sample in samples]
    decisive: Verdict = "holds" if test.somewhere else "does not hold"
    verdict: Verdict = "cannot tell"
    if decisive in verdicts:
        verdict = decisive
    elif len(set(verdicts)) == 1:
        verdict = verdicts[0]
    reduced = any(map(_reductions, samples))
    found = _estimate(test, samples[0])
    if len(samples) > 1:
        found = f"of {len(samples)} comparisons, {_tally(test, samples, verdicts)}"
    return claim(
        verdict,
        _finding(test, samples, verdicts),
        _protocol(test, comparisons, samples),
        evidence,
        grounds=f"{found}; {_replicates(test, samples)}{', reduced runs' * reduced}",
        reduced=reduced,
        partial=reduced or sum(len(s.used) for s in samples) < _wanted(comparisons),
    )


def _wanted(comparisons: Sequence[Comparison]) -> int:
    return sum(len(comparison.contrasts) for comparison in comparisons)


def _sample(comparison: Comparison, metric: str) -> _Sample | None:
    ran = {name: contrast for name, contrast in comparison.contrasts.items() if contrast}
    if not ran:
        return None
    diverged = {r.run for c in ran.values() for _, cell in c for r in cell.diverged.values()}
    by_seed = {name: differences(contrast, metric) for name, contrast in ran.items()}
    # A length that has one seed must not cut the others down to one.
    by_seed = {name: found for name, found in by_seed.items() if len(found) > 1} or by_seed
    left_out = {name: why for name in by_seed if (why := _why_no_evidence(ran[name], metric))}
    failed = any(_fails_alone(ran[name]) for name in left_out)
    usable = [name for name in by_seed if name not in left_out]
    reduced = [name for name in usable if any(r.cell.reductions for _, r in ran[name])]
    # Short runs lie close together, so averaging them in would dilute a gap at full length.
    if len(reduced) < len(usable):
        left_out |= dict.fromkeys(reduced, "reduced")
    by_seed = {name: found for name, found in by_seed.items() if name not in left_out}
    seeds = sorted(set.intersection(*map(set, by_seed.values()))) if by_seed else []
    values = [statistics.fmean(found[seed] for found in by_seed.values()) for seed in seeds]
    used = {name: ran[name] for name in by_seed}
    return _Sample(comparison.label, used, values, len(diverged), left_out, failed)


def _why_no_evidence(contrast: Contrast, metric: str) -> str:
    results = [result for _, result in contrast]
    if False in map(has_learned, results):
        return NOT_LEARNED
    return "acc_em near 0" if metric == "test_em" and at_the_floor(results) else ""


def _fails_alone(contrast: Contrast) -> bool:
    """Leaving such a contrast out in silence would flatter the claim."""
    outcomes = {(weight > 0, has_learned(result)) for weight, result in contrast}
    return {(True, False), (False, True)} <= outcomes


def _interval(test: Test, sample: _Sample, risk: float = _RISK) -> Interval | None:
    cells = (result.cell for contrast in sample.used.values() for _, result in contrast)
    folds = min(len(cell.seeds) for cell in cells) if test.replicate == "fold" else 0
    return t_interval(sample.values, risk=risk, resolution=test.resolution, folds=folds)


def _verdict(test: Test, sample: _Sample, comparisons: int) -> Verdict:
    plain, strict = _interval(test, sample), _interval(test, sample, _RISK / comparisons)
    # Judging from the seeds that did not diverge would flatter the method that did.
    if plain is None or strict is None or sample.diverged:
        return "cannot tell"
    # The outcome that one comparison can force on the claim gets Bonferroni's correction.
    to_hold, to_fail = (strict, plain) if test.somewhere else (plain, strict)
    if to_hold.low > test.threshold:
        return "cannot tell" if sample.failed else "holds"
    return "does not hold" if to_fail.high < test.threshold else "cannot tell"


def _estimate(test: Test, sample: _Sample) -> str:
    if interval := _interval(test, sample):
        return interval.text(test.digits)
    if sample.values:
        return f"{signed(sample.values[0], test.digits)} from one {test.replicate}"
    return f"no {test.replicate} in common" if sample.used else "–"


def _finding(test: Test, samples: list[_Sample], verdicts: list[Verdict]) -> str:
    pick, word = (max, "Most") if test.somewhere else (min, "Least")
    # One seed's difference is mostly noise, and the most extreme of many even more so.
    telling = pick(
        [s for s in samples if len(s.values) > 1] or [s for s in samples if s.values] or samples,
        key=lambda sample: statistics.fmean(sample.values or [0]),
    )
    finding = f"{_estimate(test, telling)} ({telling.label})."
    if any(sample.diverged for sample in samples):
        finding += " Some runs diverged."
    if len(samples) == 1:
        return finding
    tally = _tally(test, samples, verdicts)
    return f"Of {len(samples)} comparisons, {tally}. {word} favourable: {finding}"


def _tally(test: Test, samples: list[_Sample], verdicts: list[Verdict]) -> str:
    counts = Counter(verdicts)
    alone = sum(len(sample.values) == 1 for sample in samples)
    why = f", {alone} of them for having one {test.replicate}" if alone else ""
    return (
        f"{counts['holds']} for it, {counts['does not hold']} against and "
        f"{counts['cannot tell']} open{why}"
    )


def _replicates(test: Test, samples: list[_Sample]) -> str:
    counts = [len(sample.values) for sample in samples if sample.used] or [0]
    most = plural(max(counts), test.replicate)
    return most if min(counts) == max(counts) else f"{min(counts)} to {most}"


def _protocol(test: Test, comparisons: Sequence[Comparison], samples: list[_Sample]) -> str:
    reduced = any(_reductions(sample) for sample in samples)
    used = sum(len(sample.used) for sample in samples)
    return (
        f"{'Reduced' if reduced else 'Full'} protocol, "
        f"{_replicates(test, samples)}, "
        f"{used} of {plural(_wanted(comparisons), 'difference')}."
    )


def _reductions(sample: _Sample) -> list[str]:
    return [words for c in sample.used.values() for _, r in c for words in r.cell.reductions]


def _evidence(test: Test, samples: list[_Sample], counted: int) -> Table:
    rows = []
    for sample in samples:
        reductions = merged(_reductions(sample))
        protocol = Entry("reduced", note=reductions) if reductions else Entry("full")
        lengths: dict[str, list[str]] = {}
        for name, reason in sample.left_out.items():
            lengths.setdefault(reason, []).append(name)
        without = [f"without {', '.join(names)} ({reason})" for reason, names in lengths.items()]
        verdict = _verdict(test, sample, counted) if sample.used or sample.failed else "left out"
        diverged = [f"{plural(sample.diverged, 'run')} diverged"] if sample.diverged else []
        rows.append(
            row(
                sample.label,
                Entry(", ".join(sample.used), without),
                protocol if sample.used else "–",
                Entry(str(len(sample.values)), diverged),
                _estimate(test, sample),
                Entry(verdict=verdict),
            )
        )
    caption = (
        f"{sentence(test.difference)} The claim needs it above {test.threshold:g} in "
        f"{'at least one' if test.somewhere else 'every'} row."
    )
    if counted > 1:
        outcome = "holds" if test.somewhere else "does not hold"
        caption += (
            f" One row can decide the claim, so “{outcome}” needs a wider interval than the one "
            f"shown, corrected for {counted} comparisons."
        )
    replicates = f"{test.replicate.capitalize()}s"
    header = ["Comparison", "Averaged over", "Protocol", replicates, "Mean [95%]", "Verdict"]
    return Table(test.name, test.statement, caption, header, rows, prose={0: 0.32, 1: 0.18})
