"""Columns of text as numbers, with a decimal point or a decimal comma."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands
_GAPS = " \xa0\u202f\u2009'’"  # these stand between thousands too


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
