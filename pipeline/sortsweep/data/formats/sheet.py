"""A table's cells, by the names of their columns. Import it late: Arrow is slow to load."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortsweep.data.formats import numerals
from sortsweep.data.source import Source
from sortsweep.errors import UserError, not_among, quoted
from sortsweep.settings.values import spelling

_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-")
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, np.nan)
_CELLS_THAT_SHOW_TEXT = 200


@dataclass(frozen=True)
class Sheet:
    """The rows under a header, less the empty ones. Columns are named in any letter case.

    Attributes:
        header_row, row_numbers: Rows are numbered from 1, as in a spreadsheet.
        cells: Text, or in a Parquet file any type.
        decimal: "point" or "comma", once `with_decimal` has settled it.
    """

    path: Path
    header: list[str]
    header_row: int
    row_numbers: NDArray[np.intp]
    cells: pa.Table
    separator: str = ","
    decimal: str | None = None

    @cached_property
    def columns(self) -> list[str]:
        """The header, as `values.spelling` spells it. A column with no name has ""."""
        return list(map(spelling, self.header))

    def __len__(self) -> int:
        return len(self.row_numbers)

    def cells_of(self, column: str) -> pa.ChunkedArray:
        name = spelling(column)
        if name not in self.columns:
            raise UserError(f"{self.path}: {not_among(column, 'a column', self.columns)}")
        if self.columns.count(name) > 1:
            raise UserError(f"{self.path} has more than one column named {quoted(column)}.")
        return self.cells[self.columns.index(name)]

    def texts(self, column: str, most: int | None = None) -> list[str]:
        cells = self.cells_of(column)[:most]
        try:
            return list(numerals.trimmed(cells.cast(pa.string()).fill_null("")).to_pylist())
        except pa.ArrowException:
            raise self.mistake(0, column, f"cannot be of the type {cells.type}.") from None

    def is_text(self, column: str) -> bool:
        """Whether most of its first filled cells are no numbers. One such cell is a mistake."""
        cells = self.cells_of(column)
        if cells.type != pa.string():
            return not _is_numeric(cells.type)
        words = pc.utf8_lower(numerals.trimmed(cells.drop_null()))
        filled = words.filter(pc.invert(pc.is_in(words, pa.array(list(_WORDS)))))
        first = filled[:_CELLS_THAT_SHOW_TEXT].to_pylist()
        return 2 * int(numerals.are_numbers(first).sum()) < len(first)

    def with_decimal(self, known: str | None, columns: Sequence[str]) -> "Sheet":
        """If the mark is not known, take that of the first cell that fits only one. Never guess."""
        shown, doubt = known, None
        for column in [] if known else columns:
            cells = self.cells_of(column)
            marked = cells.type == pa.string() and pc.any(pc.match_substring_regex(cells, "[.,]"))
            if not (marked and marked.as_py()):
                continue
            point, comma = numerals.read(cells, "point"), numerals.read(cells, "comma")
            for row in np.flatnonzero(np.isfinite(point) != np.isfinite(comma))[:1]:
                return replace(self, decimal="point" if np.isfinite(point[row]) else "comma")
            shown, unclear = "point", np.isfinite(point) & (point != comma)
            if self.separator == ",":  # there 1.234 is just over one, whatever else is shown
                unclear &= np.asarray(pc.match_substring(cells, ","))
            for row in np.flatnonzero(unclear)[:1]:
                cause = (
                    f"{quoted(cells[row].as_py())} may be {point[row]:.15g} or {comma[row]:.15g}. "
                    'Give this data set "decimal: point" or "decimal: comma" in params.yaml.'
                )
                doubt = doubt or self.mistake(row, column, cause)
        if doubt:
            raise doubt
        return replace(self, decimal=shown)

    def numbers(self, columns: Sequence[str], *, gaps: bool = False) -> NDArray[np.float64]:
        """Finite numbers, of shape (rows, len(columns)).

        Args:
            gaps: A missing number is NaN and no mistake, and true and false are 1 and 0.
        """
        numbers = np.empty((len(self), len(columns)), order="F")
        mark = self.decimal or "point"
        for found, column in zip(numbers.T, columns, strict=True):
            cells = self.cells_of(column)
            if _is_numeric(cells.type):
                found[:] = cells.cast(pa.float64(), safe=False)
                missing = np.isnan(found)
            elif cells.type != pa.string():
                raise self.mistake(0, column, f"must hold numbers, but its type is {cells.type}.")
            else:
                # Without its usual gaps, a column of plain numbers is read many times as fast.
                cells = pc.if_else(pc.is_in(cells, pa.array(["", "NA"])), None, cells)
                found[:], missing = numerals.read(cells, mark), np.asarray(cells.is_null())
            doubtful = np.flatnonzero(~np.isfinite(found) & ~(missing & gaps)).tolist()
            texts = self.texts(column) if doubtful else []
            for row in doubtful:
                if not gaps or texts[row].lower() not in _WORDS:
                    raise self.mistake(row, column, _why_unread(texts[row], mark))
                found[row] = _WORDS[texts[row].lower()]
        numbers += 0.0  # -0 becomes 0
        return numbers

    def exact_numbers(self, column: str) -> NDArray[np.object_]:
        """A column as Decimals, which keep every digit."""
        self.numbers([column])  # names any cell that is no number
        cells = numerals.plain(self.cells_of(column), self.decimal or "point")
        return np.array(list(map(Decimal, cells.to_pylist())))

    def unnamed(self) -> list[int]:
        """The indices of the columns that have values but no name."""
        return [
            index
            for index, cells in enumerate(self.cells.columns)
            if not self.columns[index]
            and not (cells.type == pa.string() and numerals.are_blank(cells.fill_null("")).all())
        ]

    def name_what_is_unused(self, used: Sequence[str], source: Source) -> None:
        """Tell the user of the rows above the header, and of the columns that are not used."""
        if self.header_row > 1:
            source.note(f"Row {self.header_row} is the header. The rows above it are left out.")
        unnamed = self.unnamed()
        if 0 in unnamed and (np.diff(numerals.read(self.cells[0], "point")) == 1).all():
            source.note("The first column has no name and numbers the rows. It is left out.")
            unnamed.remove(0)
        unused = [column for column in self.columns if column and column not in used]
        source.leave_out("column", [*(f"column {i + 1} (no name)" for i in unnamed), *unused])

    def mistake(self, row: int, column: str, cause: str) -> UserError:
        """An error in one cell. `row` counts the table's rows from 0."""
        return UserError(f"{self.path}, row {self.row_numbers[row]}, column {column}: {cause}")


def _is_numeric(kind: pa.DataType) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(kind) for test in tests)


def _why_unread(cell: str, mark: str) -> str:
    if numerals.are_numbers([cell])[0]:
        return f"{quoted(cell)} has another decimal mark than the table's, which is the {mark}."
    return f"must be a finite number with no unit, but is {quoted(cell or None)}."
