"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

from sortsweep.errors import quoted

_MARKS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and that of thousands
_PLAIN = str.maketrans({"−": "-", **dict.fromkeys("\xa0\u202f\u2009'’", " ")})
_PATTERNS = {
    name: re.compile(
        rf"[-+]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{group} ]\d{{3}})+)"
        rf"([{mark}]\d*)?([eE][-+]?\d+)?",
        re.ASCII,
    )
    for name, (mark, group) in _MARKS.items()
}


class BadNumber(Exception):
    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def is_number(cell: str) -> bool:
    return any(_parse(cell, decimal) is not None for decimal in _MARKS)


def parse_all(cells: Sequence[str], decimal: str | None, points_are_decimal: bool) -> list[float]:
    """Read all cells with one decimal mark: `decimal`, or else the one that they all fit.

    Args:
        points_are_decimal: Take 1.234 as just over one even if no other cell shows it.

    Raises:
        BadNumber: A cell is no number, or could be two different ones.
    """
    readings = [_parse_leading(cells, mark) for mark in ([decimal] if decimal else _MARKS)]
    best = max(readings, key=len)
    if len(best) < len(cells):
        raise BadNumber(len(best), _cause(cells[len(best)], decimal))
    if len(readings) == 2 and len(readings[0]) == len(readings[1]):
        for index, (point, comma) in enumerate(zip(*readings, strict=True)):
            if point != comma and not (points_are_decimal and "," not in cells[index]):
                raise BadNumber(
                    index,
                    f"{quoted(cells[index])} may be {point:.15g} or {comma:.15g}. Give this data "
                    'set "decimal: point" or "decimal: comma" in params.yaml.',
                )
    return best


def _parse_leading(cells: Sequence[str], decimal: str) -> list[float]:
    """The numbers up to the first cell that is none."""
    numbers = []
    for cell in cells:
        if (number := _parse(cell, decimal)) is None:
            break
        numbers.append(number)
    return numbers


def _parse(cell: str, decimal: str) -> float | None:
    cell = cell.translate(_PLAIN)
    if not _PATTERNS[decimal].fullmatch(cell):
        return None
    mark, group = _MARKS[decimal]
    number = float(cell.replace(group, "").replace(" ", "").replace(mark, "."))
    return number if math.isfinite(number) else None


def _cause(cell: str, decimal: str | None) -> str:
    if not is_number(cell):
        return f"must be a finite number with no unit, but is {quoted(cell or None)}."
    if decimal:
        return f"{quoted(cell)} does not have the decimal {decimal} that params.yaml names."
    return f"{quoted(cell)} has another decimal mark than the cells before it."
