"""Columns of numbers with a decimal point or a decimal comma, which is never guessed."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortsweep.errors import quoted

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands
_GAPS = " \xa0\u202f\u2009'’"  # these stand between thousands too


class Ambiguous(Exception):
    """A cell could be two different numbers."""

    def __init__(self, row: int, column: int, cause: str) -> None:
        super().__init__(cause)
        self.row, self.column = row, column


def trimmed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without white space at either end. Arrow keeps quotes that come after a space."""
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, r'^ +"(.*)"\s*$', r"\1"))


def are_blank(cells: pa.ChunkedArray) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(trimmed(cells), ""))


def plain(cells: pa.ChunkedArray, decimal: str) -> pa.ChunkedArray:
    """Each number as a program spells it. A cell that is no number becomes null."""
    mark, group = _MARKS[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}{_GAPS}]\d{{3}})+)"
    number = rf"^[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?$"
    cells = pc.replace_substring(trimmed(cells), "−", "-")
    cells = pc.if_else(pc.match_substring_regex(cells, number), cells, None)
    return pc.replace_substring(
        pc.replace_substring_regex(cells, f"[{group}{_GAPS}]", ""), mark, "."
    )


def read(cells: pa.ChunkedArray, decimal: str) -> NDArray[np.float64]:
    """The cells' numbers. A cell that is no number gives NaN."""
    if decimal == "point":
        with suppress(pa.ArrowInvalid):  # most columns are plain already
            return np.asarray(cells.cast(pa.float64()))
    return np.asarray(plain(cells, decimal).cast(pa.float64()))


def are_numbers(texts: list[str]) -> NDArray[np.bool_]:
    cells = pa.chunked_array([texts], pa.string())
    return np.asarray(np.isfinite(read(cells, "point")) | np.isfinite(read(cells, "comma")))


def shown_mark(columns: Iterable[pa.ChunkedArray], points_are_decimal: bool) -> str:
    """The decimal mark of the first cell that fits only one.

    Args:
        points_are_decimal: Take 1.234 as just over one even if no other cell shows it.
    """
    doubt = None
    for column, cells in enumerate(columns):
        if not pc.any(pc.match_substring_regex(cells, "[.,]")).as_py():
            continue
        point, comma = read(cells, "point"), read(cells, "comma")
        for row in np.flatnonzero(np.isfinite(point) != np.isfinite(comma))[:1]:
            return "point" if np.isfinite(point[row]) else "comma"
        unclear = np.isfinite(point) & (point != comma)
        if points_are_decimal:
            unclear &= np.asarray(pc.match_substring(cells, ","))
        for row in np.flatnonzero(unclear)[:1]:
            doubt = doubt or Ambiguous(
                row,
                column,
                f"{quoted(cells[row].as_py())} may be {point[row]:.15g} or {comma[row]:.15g}. "
                'Give this data set "decimal: point" or "decimal: comma" in params.yaml.',
            )
    if doubt:
        raise doubt
    return "point"


def fault(cell: str, decimal: str | None) -> str:
    """Why a cell could not be read."""
    if not are_numbers([cell])[0]:
        return f"must be a finite number with no unit, but is {quoted(cell or None)}."
    if decimal:
        return f"{quoted(cell)} does not have the decimal {decimal} that params.yaml names."
    return f"{quoted(cell)} has another decimal mark than the table's other numbers."
