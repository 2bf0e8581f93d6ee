"""A table's cells, by the names of their columns. Import it late: Arrow is slow to load."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from sortsweep.data.formats import numerals
from sortsweep.data.source import Source
from sortsweep.errors import UserError, not_among, quoted
from sortsweep.settings.values import spelling


@dataclass(frozen=True)
class Table:
    """The rows under a header, less the empty ones. Columns are named in any letter case.

    Attributes:
        columns: The header, as `values.spelling` spells it. A column with no name has "".
        header_row: The header's row. Rows are numbered from 1, as in a spreadsheet.
        row_numbers: The number of each row under the header.
    """

    path: Path
    separator: str
    columns: list[str]
    header_row: int
    row_numbers: NDArray[np.intp]
    cells: pa.Table  # as text, unless the file is Parquet
    header: list[str]  # as it was written

    def __len__(self) -> int:
        return len(self.row_numbers)

    def index(self, column: str) -> int:
        name = spelling(column)
        if name not in self.columns:
            raise UserError(f"{self.path}: {not_among(column, 'a column', self.columns)}")
        if self.columns.count(name) > 1:
            raise UserError(f"{self.path} has more than one column named {quoted(column)}.")
        return self.columns.index(name)

    def is_empty(self, index: int) -> bool:
        cells = self.cells[index]
        return bool(cells.type == pa.string() and numerals.are_blank(cells.fill_null("")).all())

    def texts(self, column: str, limit: int | None = None) -> list[str]:
        return list(numerals.trimmed(self.cells[self.index(column)][:limit]).to_pylist())

    def numbers(self, columns: Sequence[str], decimal: str | None = None) -> NDArray[np.float64]:
        """Finite numbers of shape (rows, len(columns)).

        Args:
            decimal: "point" or "comma". By default the cells have to show which it is.
        """
        cells = [self.cells[self.index(column)] for column in columns]
        numbers = np.empty((len(self), len(columns)), order="F")
        mark = decimal or self.shown_mark(columns)
        for place, column in enumerate(cells):
            numbers[:, place] = numerals.read(column, mark)
            for row in np.flatnonzero(~np.isfinite(numbers[:, place]))[:1]:
                cell = self.texts(columns[place], row + 1)[-1]
                raise self.mistake(row, columns[place], numerals.fault(cell, decimal))
        return numbers

    def exact_numbers(self, column: str, decimal: str | None = None) -> NDArray[np.object_]:
        """A column as Decimals, which keep every digit."""
        self.numbers([column], decimal)  # names any cell that is no number
        cells = numerals.plain(self.cells[self.index(column)], decimal or self.shown_mark([column]))
        return np.array(list(map(Decimal, cells.to_pylist())))

    def name_what_is_unused(self, used: Sequence[str], source: Source) -> None:
        """Tell the user of the rows above the header, and of the columns that are not used."""
        if self.header_row > 1:
            source.note(f"Row {self.header_row} is the header. The rows above it are left out.")
        unused = [i for i, name in enumerate(self.columns) if name not in used]
        unused = [index for index in unused if self.columns[index] or not self.is_empty(index)]
        if unused[:1] == [0] and not self.columns[0] and _counts_up(self.cells[0]):
            source.note("The first column has no name and numbers the rows. It is left out.")
            unused = unused[1:]
        source.leave_out("column", [self.columns[i] or f"column {i + 1} (no name)" for i in unused])

    def mistake(self, row: int, column: str, cause: str) -> UserError:
        """An error in one cell. `row` counts the table's rows from 0."""
        return UserError(f"{self.path}, row {self.row_numbers[row]}, column {column}: {cause}")

    def shown_mark(self, columns: Sequence[str]) -> str:
        cells = (self.cells[self.index(column)] for column in columns)
        try:
            return numerals.shown_mark(cells, self.separator == ",")
        except numerals.Ambiguous as doubt:
            raise self.mistake(doubt.row, columns[doubt.column], str(doubt)) from None


def _counts_up(cells: pa.ChunkedArray) -> bool:
    return bool((np.diff(numerals.read(cells, "point")) == 1).all())
