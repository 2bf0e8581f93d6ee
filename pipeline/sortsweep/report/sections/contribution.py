"""What one kind of experiment adds to the report: sections, claims and rows of cells.csv."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sortsweep.report.evidence.claims import Claim
from sortsweep.report.evidence.intervals import image_interval
from sortsweep.report.evidence.learning import has_learned
from sortsweep.report.evidence.published import paper_tables
from sortsweep.report.rendering.document import Section
from sortsweep.report.results import StudyResults, cpu_minutes, metrics_of, settings_of
from sortsweep.store.results import CellResult
from sortsweep.store.rows import Row

CELL_COLUMNS = (
    *("table", "task", "n", "method", "scorer", "status", "seeds"),
    *("acc_em", "acc_em_std", "acc_ew", "acc_ew_std", "published_em", "published_ew", "reason"),
    *("verdict", "study", "steepness", "lr", "log10_lr", "hard_weight", "steps"),
    *("planned_seeds", "diverged_seeds", "baseline"),
)


@dataclass(frozen=True)
class Contribution:
    sections: Sequence[Section] = ()
    claims: Sequence[Claim] = ()
    cells: Sequence[Mapping[str, object]] = ()


def combined(*parts: Contribution) -> Contribution:
    return Contribution(
        [section for part in parts for section in part.sections],
        [claim for part in parts for claim in part.claims],
        [cell for part in parts for cell in part.cells],
    )


def cell_row(table: str, study: str, result: CellResult) -> Row:
    """The cell with its settings, and the mean and deviation of each metric."""
    row: Row = {
        "table": table,
        "study": study,
        "status": result.status,
        "reason": result.reason,
        "seeds": len(result.finished),
        "planned_seeds": len(result.cell.seeds),
        "diverged_seeds": len(result.diverged),
        "baseline": result.cell.baseline,
        **({"label": result.cell.label} if result.cell.label else {}),
        "cpu_minutes": cpu_minutes(result),
        "checked": result.cell.unchecked is None if result.started else None,
        "learned": has_learned(result),
        "tuning_trials": result.cell.search.budget if result.cell.search else None,
    }
    if found := image_interval(result):
        row |= {"acc_em_low": round(found[0].low, 2), "acc_em_high": round(found[0].high, 2)}
    labels = {metric.test: metric.label for metric in metrics_of([result])}
    for suffix, figures in (("", result.means), ("_std", result.deviations)):
        row |= {labels.get(m, m) + suffix: float(f"{x:.8g}") for m, x in figures.items()}
    taken = {*row, "verdict", "published_em", "published_ew"}
    return row | {f"setting_{k}" if k in taken else k: v for k, v in settings_of(result).items()}


def study_rows(*studies: StudyResults) -> list[Row]:
    """Only the cells that have a place in a table of the paper bear its number."""
    return [
        cell_row(s.name if s.manifest.table in paper_tables() else s.manifest.table, s.name, result)
        for s in studies
        for result in s.results
    ]
