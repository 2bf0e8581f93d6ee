"""The verdicts and the state of each table up front, and the evidence behind them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from sortsweep.report.document import Block, Claim, Entry, Section, Table, row
from sortsweep.report.published import paper_tables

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


def summary(claims: Sequence[Claim], cells: Sequence[Mapping[str, object]]) -> Section:
    rows = [
        row(
            Entry(claim.statement, link=claim.evidence.name if claim.evidence else ""),
            claim.source,
            Entry(verdict=claim.verdict),
            Entry(claim.finding, [claim.protocol] if claim.protocol else []),
        )
        for claim in sorted(claims, key=_place)
    ]
    caption = (
        "Each is computed from the records, and speaks only for the protocol stated under it. "
        "Brackets hold 95% intervals. “ours” marks a question that the papers do not ask."
    )
    header = ["Claim", "Source", "Verdict", "What it rests on"]
    verdicts = Table("claims", "Claims", caption, header, rows, prose={0: 0.3, 3: 0.42})
    return Section("Verdicts", [verdicts, _coverage(cells)])


def _place(claim: Claim) -> tuple[int, str]:
    """The paper's claims by section, then those of other sources, then our own."""
    return (0, claim.source) if claim.source.startswith("§") else (1 + (claim.source == "ours"), "")


def _coverage(cells: Sequence[Mapping[str, object]]) -> Table:
    counts: dict[str, Counter[object]] = {}
    for cell in cells:
        count = counts.setdefault(str(cell["table"]), Counter())
        count.update([cell["status"], cell.get("verdict")])
    keys = [key for key in (*_STATUSES, *_AGREEMENTS) if any(c[key] for c in counts.values())]
    rows = [
        row(
            Entry(f"Table {name}", link=f"table{name}") if name in paper_tables() else name,
            str(sum(count[status] for status in _STATUSES)),
            *(str(count[key]) if count[key] else Entry("–", faint=True) for key in keys),
        )
        for name, count in counts.items()
    ]
    header = ["Table", "Cells", *(key.replace("_", " ").capitalize() for key in keys)]
    caption = "Cells by status and, for those that were run, by how they compare with the paper."
    return Table("coverage", "What has been run", caption, header, rows)


def evidence(claims: Sequence[Claim]) -> Section:
    tables: list[Block] = [claim.evidence for claim in claims if claim.evidence]
    return Section("Evidence for the verdicts", [_METHOD, *tables] if tables else [])
