"""Lay a study's cells out in rows and columns, from its axes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from sortsweep.report.campaign import settings_of
from sortsweep.report.names import key_name, label, value_name
from sortsweep.store.results import CellResult

_MOST_COLUMNS = 8


@dataclass(frozen=True)
class PivotRow:
    labels: tuple[str, ...]  # one for each row key
    baseline: bool
    cells: dict[str, CellResult]  # by column


@dataclass(frozen=True)
class Pivot:
    row_keys: list[str]
    column_keys: list[str]
    columns: list[str]  # a single empty name if there are no column keys
    rows: list[PivotRow]

    def header(self, single_column: str) -> list[str]:
        return [*map(key_name, self.row_keys), *(name or single_column for name in self.columns)]


def distinct(results: Iterable[CellResult], keys: Sequence[str]) -> int:
    return len({label(settings_of(result), keys) for result in results})


def varying(results: Sequence[CellResult], keys: Iterable[str]) -> list[str]:
    return [key for key in dict.fromkeys(keys) if distinct(results, [key]) > 1]


def choose_columns(results: Sequence[CellResult], keys: Sequence[str]) -> list[str]:
    """Tasks and lengths as in the paper, or else the last axis, if that gives a narrow table."""
    for columns in ([key for key in ("task", "n") if key in keys], list(keys[-1:])):
        if 0 < len(columns) < len(keys) and distinct(results, columns) <= _MOST_COLUMNS:
            return columns
    return []


def pivot(results: Iterable[CellResult], row_keys: list[str], column_keys: list[str]) -> Pivot:
    rows: dict[tuple[object, ...], PivotRow] = {}
    columns: dict[str, None] = {}
    repeats: dict[tuple[object, ...], int] = {}
    for result in results:
        settings, baseline = settings_of(result), result.cell.baseline
        labels = tuple(value_name(key, settings.get(key)) for key in row_keys)
        column = label(settings, column_keys)
        columns[column] = None
        # Cells whose labels read the same each get a row, so that none is hidden.
        repeat = repeats[labels, baseline, column] = repeats.get((labels, baseline, column), 0) + 1
        row = rows.setdefault((labels, baseline, repeat), PivotRow(labels, baseline, {}))
        row.cells[column] = result
    return Pivot(row_keys, column_keys, list(columns), list(rows.values()))
