"""A cell's result as an entry of a table."""

from collections.abc import Sequence

from sortsweep.experiments.catalog import KINDS
from sortsweep.parts.tasks.metrics import Metric
from sortsweep.report.evidence.intervals import image_interval
from sortsweep.report.evidence.learning import NOT_LEARNED, RULE, has_learned
from sortsweep.report.names import listed, sentence
from sortsweep.report.rendering.document import TableEntry
from sortsweep.report.results import metrics_of
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_NO_RESULT = {"out_of_date": "out of date", "not_run": "not run"}


def status_entry(
    result: CellResult, text: str, details: Sequence[str] = (), *, reason: str | None = None
) -> TableEntry:
    """`text`, with a footnote if the cell falls short. `reason` replaces the cell's own."""
    if status := _NO_RESULT.get(result.status):
        return TableEntry(status, details, note=why_no_result([result]).rstrip("."), faint=True)
    if reason is None:
        reason = "Reduced: " * (result.status == "reduced") + result.reason
    unchecked = result.cell.unchecked and f"not checked, because {result.cell.unchecked}"
    verdict, rule = (NOT_LEARNED, RULE) if has_learned(result) is False else ("", "")
    text = text if result.finished else "diverged"
    note = listed(filter(None, [reason, unchecked]))
    return TableEntry(text, details, verdict, note, rule, results=[result])


def score_entry(
    result: CellResult,
    details: Sequence[str] = (),
    *,
    metrics: Sequence[Metric] = (),
    reason: str | None = None,
) -> TableEntry:
    """The test score on each metric, by default on those of the cell's task."""
    scores = [score_text(result, m.test, m.digits) for m in metrics or metrics_of([result])]
    lines = list(filter(None, [*_test_size(result), *details]))
    return status_entry(result, first_and_others(scores), lines, reason=reason)


def score_text(result: CellResult, key: str, digits: int) -> str:
    parts = [figures[key] for figures in (result.means, result.deviations) if key in figures]
    return " ± ".join(f"{part:z.{digits}f}" for part in parts).replace("-", "−") or "–"


def seeds_text(result: CellResult) -> str:
    """Such as "5 seeds" or "4 of 5 seeds, 1 diverged"."""
    done, planned = len(result.finished), len(result.cell.seeds)
    text = f"{done} of " * (done < planned) + plural(planned, "seed")
    return f"{text}, {len(result.diverged)} diverged" if result.diverged else text


def first_and_others(texts: Sequence[str]) -> str:
    """Such as "acc_em (acc_ew)"."""
    return f"{texts[0]} ({', '.join(texts[1:])})" if len(texts) > 1 else "".join(texts)


def _test_size(result: CellResult) -> list[str]:
    """What the score rests on, if that is a user's own data or only a few images."""
    record = next(iter(result.finished.values()), None)
    if not (record and record.data and record.kind in KINDS):
        return []
    if found := image_interval(result):
        return [f"[{found[0].low:.1f}, {found[0].high:.1f}] on {found[1]:,} images"]
    size = KINDS[record.kind].tested_on(record.settings, record.data.get("facts", {}))
    return [f"on {size}"] if size else []


def why_no_result(results: Sequence[CellResult]) -> str:
    return " ".join(
        sentence(f"{words.capitalize()}: {reasons}")
        for status, words in _NO_RESULT.items()
        if (reasons := listed(r.reason.rstrip(".") for r in results if r.status == status))
    )


def fold_reason(results: Sequence[CellResult]) -> str:
    """Why a table of these cells is folded away, or "" if one of them has or had a result."""
    return why_no_result(results) if all(r.status == "not_run" for r in results) else ""
