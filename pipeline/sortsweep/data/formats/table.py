"""A CSV file as people save it: any usual separator, a title above the header, empty rows."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.formats import numerals
from sortsweep.errors import UserError, not_among, quoted
from sortsweep.settings.values import spelling

MAX_BYTES = 128 * 2**20
_SEPARATORS = "\t;|,"  # the comma comes last, since the others' numbers may hold commas
_HEADER_WITHIN = 100  # rows

Row = tuple[int, list[str]]  # its line in the file, and its cells up to the last filled one


@dataclass(frozen=True)
class Table:
    """The rows under a header. Columns are named in any letter case.

    Attributes:
        columns: The header, as `values.spelling` spells it. A column with no name has "".
        rows: Each has a cell for every column, stripped of white space.
        lines: Each row's line in the file.
    """

    path: Path
    separator: str
    columns: list[str]
    rows: list[list[str]]
    lines: list[int]

    def texts(self, column: str) -> list[str]:
        name = spelling(column)
        if name not in self.columns:
            raise UserError(f"{self.path}: {not_among(column, 'a column', self.columns)}")
        if self.columns.count(name) > 1:
            raise UserError(f"{self.path} has more than one column named {quoted(column)}.")
        index = self.columns.index(name)
        return [row[index] for row in self.rows]

    def numbers(self, columns: Sequence[str], decimal: str | None = None) -> NDArray[np.float64]:
        """Finite numbers of shape (rows, len(columns)).

        Args:
            decimal: "point" or "comma". By default the cells have to show which it is.
        """
        cells = [cell for row in zip(*map(self.texts, columns), strict=True) for cell in row]
        try:
            parsed = numerals.parse_all(cells, decimal, points_are_decimal=self.separator == ",")
        except numerals.BadNumber as error:
            row, column = divmod(error.index, len(columns))
            raise self.mistake(row, columns[column], str(error)) from None
        return np.array(parsed, dtype=np.float64).reshape(len(self.rows), len(columns))

    def mistake(self, row: int, column: str, cause: str) -> UserError:
        """An error in one cell. `row` indexes `rows`."""
        return UserError(f"{self.path}, row {self.lines[row]}, column {column}: {cause}")


def read_table(path: Path, required: Sequence[str] = ()) -> Table:
    """Read a UTF-8 table of two or more columns.

    Args:
        required: Columns that the header must have. They also tell it from a title.
    """
    text = _read_text(path)
    wanted = set(map(spelling, required))
    candidates = [
        (separator, row)
        for separator in _SEPARATORS
        if (row := _find_header(path, text, separator, wanted))
    ]
    if not candidates:
        first = next((line for line in text.splitlines() if line.strip()), None)
        names = f"the columns {' and '.join(required)}" if required else "two or more columns"
        found = f"Its first line is {quoted(first)}." if first else "It is empty."
        raise UserError(f"{path} needs a header row that names {names}. {found}")
    separator, (header_line, header) = candidates[0]
    if all(map(numerals.is_number, filter(None, header))):
        raise UserError(
            f"{path}, row {header_line}: this must name the columns, but holds numbers."
        )

    rows, lines = [], []
    for line, cells in _rows(path, text, separator):
        if line <= header_line:
            continue
        if len(cells) > len(header):
            raise UserError(
                f"{path}, row {line}: there are {len(cells)} cells under {len(header)} columns. "
                f'Put a cell that holds {separator!r} in "quotes".'
            )
        rows.append(cells + [""] * (len(header) - len(cells)))
        lines.append(line)
    if not rows:
        raise UserError(f"{path} has no rows under its header.")
    return Table(path, separator, list(map(spelling, header)), rows, lines)


def _read_text(path: Path) -> str:
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 20} MiB for a table.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None


def _find_header(path: Path, text: str, separator: str, wanted: set[str]) -> Row | None:
    """The first row with the wanted names, or else the first that is as wide as most."""
    top = list(islice(_rows(path, text[: 1 << 22], separator, strict=False), _HEADER_WITHIN))
    if wanted:
        return next((row for row in top if wanted <= set(map(spelling, row[1]))), None)
    widths = Counter(len(cells) for _, cells in reversed(top))
    usual = max(widths, key=widths.__getitem__, default=0)
    return next(row for row in top if len(row[1]) >= usual) if usual >= 2 else None


def _rows(path: Path, text: str, separator: str, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            # An unclosed quote takes in the rest of the file, and those rows would be lost.
            if strict and reader.line_num > line and _swallows_rows(row, separator):
                raise csv.Error("a cell runs on over later rows")
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise UserError(f"{path}, row {line}: {error}. Is a quote left open?") from error


def _swallows_rows(row: list[str], separator: str) -> bool:
    return any(
        later.count(separator) >= max(1, len(row) - 1)
        for cell in row
        for later in cell.split("\n")[1:]
    )
