"""A cell's result as an entry of a table, and as a row of cells.csv."""

from collections.abc import Sequence
from dataclasses import replace

from sortsweep.report.campaign import Study, settings_of
from sortsweep.report.document import Entry
from sortsweep.report.names import listed, sentence
from sortsweep.results import CellResult

CELL_COLUMNS = (
    *("table", "task", "n", "method", "scorer", "status", "seeds"),
    *("acc_em", "acc_em_std", "acc_ew", "acc_ew_std", "published_em", "published_ew", "reason"),
    *("verdict", "study", "steepness", "lr", "log10_lr", "hard_weight", "steps"),
    *("planned_seeds", "diverged_seeds", "baseline"),
)
_CSV_METRICS = {"test_em": "acc_em", "test_ew": "acc_ew"}


def not_run(reason: str) -> Entry:
    return Entry("not run", note=f"Not run: {reason}", faint=True)


def status_entry(result: CellResult, text: str, details: Sequence[str] = ()) -> Entry:
    """`text`, with a footnote that says how the cell falls short, if it does."""
    if result.status == "not_run":
        return not_run(result.reason)
    note = f"Reduced: {result.reason}" if result.status == "reduced" else result.reason
    return Entry(text if result.finished else "diverged", details, note=note)


def accuracy_entry(result: CellResult) -> Entry:
    entry = status_entry(result, f"{result.text('test_em')} ({result.text('test_ew')})")
    return entry if result.status == "not_run" else replace(entry, details=[seeds_text(result)])


def seeds_text(result: CellResult) -> str:
    planned = len(result.cell.seeds)
    done = f"{len(result.finished)} of " if len(result.finished) < planned else ""
    text = f"{done}{planned} seed{'s' if planned != 1 else ''}"
    if result.diverged:
        return f"{text}, {len(result.diverged)} diverged"
    return f"{text}, reduced" if result.cell.reductions else text


def why_not_run(reasons: Sequence[str]) -> str:
    return sentence(f"Not run: {listed(reason.rstrip('.') for reason in reasons)}")


def cell_row(table: str, study: str, result: CellResult) -> dict[str, object]:
    """The cell with its settings, and the mean and deviation of each metric."""
    row: dict[str, object] = {
        "table": table,
        "study": study,
        "status": result.status,
        "reason": result.reason,
        "seeds": len(result.finished),
        "planned_seeds": len(result.cell.seeds),
        "diverged_seeds": len(result.diverged),
        "baseline": result.cell.baseline,
    }
    for suffix, figures in (("", result.means), ("_std", result.deviations)):
        row |= {_CSV_METRICS.get(m, m) + suffix: float(f"{x:.8g}") for m, x in figures.items()}
    taken = {*row, "verdict", "published_em", "published_ew"}
    return row | {f"setting_{k}" if k in taken else k: v for k, v in settings_of(result).items()}


def study_rows(study: Study, table: str | None = None) -> list[dict[str, object]]:
    return [cell_row(table or study.manifest.table, study.name, r) for r in study.results]
