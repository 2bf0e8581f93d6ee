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
from sortsweep.report.names import listed, sentence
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


accuracy_test = partial(Test, metric="test_em", resolution=ACCURACY_RESOLUTION)


@dataclass(frozen=True)
class _Sample:
    label: str
    used: dict[str, Contrast]
    values: list[float]
    diverged: int


def judge(test: Test, comparisons: Sequence[Comparison]) -> Claim:
    samples = [s for comparison in comparisons if (s := _sample(comparison, test.metric))]
    if not samples:
        return Claim(test.statement, test.source, "not run", "None of its comparisons has results.")

    verdicts = [_verdict(test, sample, len(samples)) for sample in samples]
    decisive: Verdict = "holds" if test.somewhere else "does not hold"
    verdict: Verdict = "cannot tell"
    if decisive in verdicts:
        verdict = decisive
    elif len(set(verdicts)) == 1:
        verdict = verdicts[0]
    return Claim(
        test.statement,
        test.source,
        verdict,
        _finding(test, samples, verdicts),
        _protocol(test, comparisons, samples),
        _evidence(test, samples, verdicts),
    )


def _sample(comparison: Comparison, metric: str) -> _Sample | None:
    used = {name: contrast for name, contrast in comparison.contrasts.items() if contrast}
    if not used:
        return None
    diverged = {r.run for c in used.values() for _, cell in c for r in cell.diverged.values()}
    by_seed = {name: differences(contrast, metric) for name, contrast in used.items()}
    # A length that has only just been started must not cut the others down to one seed.
    by_seed = {name: found for name, found in by_seed.items() if len(found) > 1} or by_seed
    seeds = sorted(set.intersection(*(set(found) for found in by_seed.values())))
    values = [statistics.fmean(found[seed] for found in by_seed.values()) for seed in seeds]
    return _Sample(comparison.label, {name: used[name] for name in by_seed}, values, len(diverged))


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
        return "holds"
    return "does not hold" if to_fail.high < test.threshold else "cannot tell"


def _estimate(test: Test, sample: _Sample) -> str:
    if interval := _interval(test, sample):
        return interval.text(test.digits)
    if sample.values:
        return f"{signed(sample.values[0], test.digits)} from one {test.replicate}"
    return f"no {test.replicate} in common"


def _finding(test: Test, samples: list[_Sample], verdicts: list[Verdict]) -> str:
    counts = Counter(verdicts)
    tally = (
        f"Of {plural(len(samples), 'comparison')}, {counts['holds']} for it, "
        f"{counts['does not hold']} against and {counts['cannot tell']} open. "
    )
    pick, word = (max, "Most") if test.somewhere else (min, "Least")
    telling = pick(
        [sample for sample in samples if sample.values] or samples,
        key=lambda sample: statistics.fmean(sample.values or [0]),
    )
    finding = f"{_estimate(test, telling)} ({telling.label})."
    if any(sample.diverged for sample in samples):
        finding += " Some runs diverged."
    return f"{tally}{word} favourable: {finding}" if len(samples) > 1 else finding


def _protocol(test: Test, comparisons: Sequence[Comparison], samples: list[_Sample]) -> str:
    reduced = any(_reductions(sample) for sample in samples)
    fewest, most = (pick(len(sample.values) for sample in samples) for pick in (min, max))
    seeds = plural(most, test.replicate)
    used = sum(len(sample.used) for sample in samples)
    wanted = sum(len(comparison.contrasts) for comparison in comparisons)
    return (
        f"{'Reduced' if reduced else 'Full'} protocol, "
        f"{seeds if fewest == most else f'{fewest} to {seeds}'}, "
        f"{used} of {plural(wanted, 'difference')}."
    )


def _reductions(sample: _Sample) -> list[str]:
    return [words for c in sample.used.values() for _, r in c for words in r.cell.reductions]


def _evidence(test: Test, samples: list[_Sample], verdicts: list[Verdict]) -> Table:
    rows = []
    for sample, verdict in zip(samples, verdicts, strict=True):
        reductions = listed(_reductions(sample))
        diverged = [f"{plural(sample.diverged, 'run')} diverged"] if sample.diverged else []
        rows.append(
            row(
                sample.label,
                ", ".join(sample.used),
                Entry("reduced", note=reductions) if reductions else "full",
                Entry(str(len(sample.values)), diverged),
                _estimate(test, sample),
                Entry(verdict=verdict),
            )
        )
    caption = (
        f"{sentence(test.difference)} The claim needs it above {test.threshold:g} in "
        f"{'at least one' if test.somewhere else 'every'} row."
    )
    replicates = f"{test.replicate.capitalize()}s"
    header = ["Comparison", "Averaged over", "Protocol", replicates, "Mean [95%]", "Verdict"]
    return Table(test.name, test.statement, caption, header, rows, prose={0: 0.32, 1: 0.18})
