"""The verdicts, the evidence behind them, and the state of each table."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sortsweep.report.campaign import Campaign
from sortsweep.report.document import Block, Claim, Entry, Section, Table, row
from sortsweep.report.learning import FLOOR_RULE, NOT_LEARNED, RULE
from sortsweep.report.published import paper_tables
from sortsweep.report.reproduction import fills_paper_table
from sortsweep.report.summary import Summary

_STATUSES = ("measured", "reduced", "partial", "diverged", "out_of_date", "not_run")
_AGREEMENTS = ("reproduced", "lower", "higher", "not comparable")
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
_LEFT_OUT = (
    f"{RULE} If it is the cell that the claim favours, and its rival has learned, the row cannot "
    f"hold. {FLOOR_RULE}"
)


def summary(claims: Sequence[Claim], shipped: Summary | None) -> Section:
    rows = [
        row(
            Entry(claim.statement, link=claim.evidence.name if claim.evidence else ""),
            claim.source,
            Entry(verdict=claim.verdict),
            *([_shipped(claim, shipped)] if shipped else []),
            Entry(claim.finding, [claim.protocol] if claim.protocol else []),
        )
        for claim in sorted(claims, key=_place)
    ]
    caption = (
        "Each is computed from the records, and speaks only for the protocol stated under it. "
        "Brackets hold 95% intervals. “ours” marks a question that the papers do not ask."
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
    return Section("Claims", [Table("claims", "Verdicts", caption, header, rows, prose=prose)])


def _shipped(claim: Claim, shipped: Summary) -> Entry:
    theirs = shipped.claims.get(claim.statement)
    if theirs is None:
        return Entry("–", faint=True)
    differs = claim.decided and theirs.verdict not in (claim.verdict, "not run")
    note = f"Shipped: {theirs.finding} {theirs.protocol}" if differs else ""
    return Entry(verdict=theirs.verdict, note=note.strip())


def _place(claim: Claim) -> tuple[int, str]:
    """The paper's claims by section, then those of other sources, then our own."""
    return (0, claim.source) if claim.of_the_paper else (1 + (claim.source == "ours"), "")


def coverage(campaign: Campaign, cells: Sequence[Mapping[str, object]]) -> Table:
    titles = {study.name: study.title for study in campaign.studies}
    of_the_paper = {study.name for study in campaign.studies if fills_paper_table(study)}
    counts: dict[tuple[str, str], Counter[object]] = {}  # by name and link
    for cell in cells:
        name, link = titles.get(str(cell.get("study")), ""), ""
        if paper := paper_tables().get(str(cell["table"])):
            name, link = f"Table {paper.number}. {paper.title}", f"table{paper.number}"
        elif cell["study"] in of_the_paper:
            name = f"Further cells: {name}"
        count = counts.setdefault((name, link), Counter())
        count.update([cell["status"], cell.get("verdict")])
        count[NOT_LEARNED] += cell.get("learned") is False
    known = (*_STATUSES, NOT_LEARNED, *_AGREEMENTS)
    keys = [key for key in known if any(count[key] for count in counts.values())]
    rows = [
        row(
            Entry(name, link=link),
            str(sum(count[status] for status in _STATUSES)),
            *(str(count[key]) if count[key] else Entry("–", faint=True) for key in keys),
        )
        for (name, link), count in counts.items()
    ]
    header = ["Table or study", "Cells", *(key.replace("_", " ").capitalize() for key in keys)]
    caption = "Cells by status and, for those that were run, by how they compare with the paper."
    folded = "The cells of each table, by status."
    return Table("coverage", "What has been run", caption, header, rows, folded=folded)


def evidence(claims: Sequence[Claim]) -> Section:
    tables: list[Block] = [claim.evidence for claim in claims if claim.evidence]
    return Section("Evidence for the verdicts", [_METHOD, _LEFT_OUT, *tables] if tables else [])
