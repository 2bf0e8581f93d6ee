"""The verdicts, and the evidence behind them."""

from collections.abc import Sequence

from sortsweep.report.evidence.claims import OURS, Claim, Hypothesis, Sample
from sortsweep.report.evidence.learning import FLOOR_RULE, RULE
from sortsweep.report.findings import Conclusions
from sortsweep.report.names import listed, sentence
from sortsweep.report.rendering.document import DASH, Row, Section, Table, TableEntry, row
from sortsweep.report.results import grouped
from sortsweep.store.departures import in_words
from sortsweep.text import plural

_METHOD = (
    "A difference is taken between runs with the same seed and averaged over the lengths that were "
    "run. It gets Student's 95% interval over the seeds. Folds of a cross-validation share "
    "training rows, so their interval is widened by Nadeau and Bengio's correction. "
    "A row holds if the interval lies above "
    "the claim's threshold and does not hold if it lies below. Where a single row would decide the "
    "whole claim, its interval is first widened for the number of rows (Bonferroni), so such a row "
    "may stay open although the interval shown is clear. A row with one seed, or with a run that "
    "diverged, always stays open."
)
_REDUCED = "In reduced runs, which cannot tell what full ones would show"
_LEFT_OUT = (
    f"{RULE} If it is the cell that the claim favours, and its rival has learned, the row cannot "
    f"hold. {FLOOR_RULE}"
)


def summary(claims: Sequence[Claim], shipped: Conclusions | None) -> Section:
    rows = [
        row(
            TableEntry(claim.statement, link=claim.name if claim.samples else ""),
            claim.source,
            TableEntry(verdict=claim.verdict, note=_REDUCED * claim.reduced),
            *([_shipped(claim, shipped)] if shipped else []),
            TableEntry(claim.finding, [claim.protocol] if claim.protocol else []),
        )
        for claim in sorted(claims, key=_place)
    ]
    caption = (
        "Each is computed from the records, and speaks only for the protocol stated under it. "
        "Brackets hold 95% intervals. “ours” marks a question that the papers do not ask. "
        "“mixed” means that a claim fails in one case, while another favours it by more."
    )
    verdicts = ["Verdict"]
    if shipped:
        verdicts = ["This run", "Shipped"]
        caption += (
            " “Shipped” is the verdict of the results that come with sortsweep. A smaller run does "
            "not overrule it."
        )
    header = ["Claim", "Source", *verdicts, "What it rests on"]
    prose = {0: 0.3, len(header) - 1: 0.42}
    return Section(
        "Claims", [Table("claims", "Verdicts", caption, header, rows, prose=prose)] if rows else []
    )


def _shipped(claim: Claim, shipped: Conclusions) -> TableEntry:
    theirs = shipped.claims.get(claim.statement)
    if theirs is None:
        return DASH
    differs = claim.verdict != theirs.verdict and "not run" not in (claim.verdict, theirs.verdict)
    note = f"Shipped: {theirs.finding} {theirs.protocol}" if differs else ""
    return TableEntry(verdict=theirs.verdict, note=note.strip())


def _place(claim: Claim) -> tuple[int, str]:
    """The paper's claims by section, then those of other sources, then our own."""
    return (0, claim.source) if claim.of_the_paper else (1 + (claim.source == OURS), "")


def evidence(claims: Sequence[Claim]) -> Section:
    tables = [_evidence(c.hypothesis, c.samples) for c in claims if c.hypothesis and c.samples]
    return Section("Evidence for the verdicts", [_METHOD, _LEFT_OUT, *tables] if tables else [])


def _evidence(test: Hypothesis, samples: Sequence[Sample]) -> Table:
    caption = (
        f"{sentence(test.difference)} The claim needs it above {test.threshold:g} in "
        f"{'at least one' if test.scope == 'some' else 'every'} row."
    )
    if (counted := sum(bool(sample.verdict) for sample in samples)) > 1:
        caption += (
            f" One row can decide the claim, so “{test.decisive}” needs a wider interval than the "
            f"one shown, corrected for {counted} comparisons."
        )
    replicates = f"{test.measure.replicate.title()}s"
    header = ["Comparison", "Averaged over", "Protocol", replicates, "Mean [95%]", "Verdict"]
    rows = [_evidence_row(test, sample) for sample in samples]
    return Table(test.name, test.statement, caption, header, rows, prose={0: 0.32, 1: 0.18})


def _evidence_row(test: Hypothesis, sample: Sample) -> Row:
    reasons = grouped(sample.left_out, sample.left_out.get)
    without = [f"without {', '.join(names)} ({reason})" for reason, names in reasons.items()]
    departures = listed(in_words(sample.departures))
    protocol = "reduced" if sample.reduced else "full"
    diverged = [f"{plural(sample.diverged, 'run')} diverged"] if sample.diverged else []
    return row(
        sample.label,
        TableEntry(", ".join(sample.used), without),
        TableEntry(protocol, note=departures) if sample.used else "–",
        TableEntry(str(len(sample.values)), diverged),
        sample.estimate(test.measure),
        TableEntry(verdict=sample.verdict or "left out"),
    )
