"""Choose a LaTeX table's type size, column widths and page breaks, so that it fits an `article`."""

import itertools
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from sortsweep.report.rendering.document import Table, TableEntry

_TIGHT, _ROOMY = 2.5, 4  # points on each side of a column
LONGEST_WORD = 20  # a longer one, such as a commit, may break anywhere
_LINE, _COLUMN = 342, 227  # points; an `article` has 345, or 229 in each of two columns
_TALLEST_FLOAT = 420  # points; its text is 550 high, and heights are estimates
_BOLD = 1.16  # times as wide
_DIGIT = {
    9: 4.63,
    8: 4.26,
    7: 4.0,
    6: 3.68,
    5: 3.41,
}  # its width in Computer Modern, by the type's size
# In digits, and rounded up.
_WIDTHS = {
    **dict.fromkeys(".,:;'[]il|!", 0.62),
    **dict.fromkeys(" ()fjtrs-", 0.82),
    **dict.fromkeys("0123456789acegoz/", 1.0),
    **dict.fromkeys("bdhknpquvxy", 1.12),
    **dict.fromkeys("MW@—∞→", 2.1),
}
_WIDE, _UNSPELLED = 1.65, 10.0  # any other character; one that is written as its code
_BREAK = re.compile(r"(?<![±=]) (?!± )")


@dataclass(frozen=True)
class Layout:
    """
    Attributes:
        points: The size of the type.
        shares: Of the line, for each column. There are none if no entry needs a second line.
        pages: What goes into each float, counting the rows and then the notes.
    """

    points: int
    padding: float
    shares: list[float]
    fits_a_column: bool
    pages: list[range]


def _width(text: str) -> float:
    return sum(_WIDTHS.get(c, _WIDE if ord(c) < 0x2300 else _UNSPELLED) for c in text)


def _lines(entry: TableEntry) -> list[str]:
    first = entry.text + ("a" if entry.note else "")
    return [" ".join(line.split()) for line in (first, *entry.details, entry.verdict) if line]


def _widest_word(line: str) -> float:
    pieces = _BREAK.split(line)
    return max(
        _width(p) if max(map(len, p.split() or [""])) <= LONGEST_WORD else 12 for p in pieces
    )


def layout_of(table: Table) -> Layout:
    """Plain if it fits so, and otherwise with columns that wrap."""
    rows = [list(map(TableEntry, table.header)), *(row.entries for row in table.rows)]
    columns = list(zip(*rows, strict=True))
    most = _widths(columns, _width)
    if all(len(_lines(entry)) < 2 for row in rows for entry in row):
        natural = max([sum(most), *(_width(row.group) for row in table.rows)])
        for room, points in [(_COLUMN, 9), (_COLUMN, 8), (_LINE, 9), (_LINE, 8), (_LINE, 7)]:
            if natural * _DIGIT[points] + 2 * _ROOMY * len(columns) <= room:
                return Layout(points, _ROOMY, [], room == _COLUMN, _pages(table, most, points))

    # The largest type in which no word sticks out. A paragraph must not take all the room.
    least = _widths(columns, _widest_word)
    most = [max(min(high, 60), low) for low, high in zip(least, most, strict=True)]
    room = _LINE - int(2 * _TIGHT * len(columns))
    # Type that only just fits would put every word on a line of its own.
    wanted = sum(least) + 0.1 * (sum(most) - sum(least))
    sizes = [p for p in (8, 7) if wanted * _DIGIT[p] <= room]
    points = next(iter(sizes + [p for p in (7, 6) if sum(least) * _DIGIT[p] <= room]), 5)

    spare = max(room / _DIGIT[points] - sum(least), 0)
    granted = min(spare / (sum(most) - sum(least) or 1), 1)
    widths = [low + granted * (high - low) for low, high in zip(least, most, strict=True)]
    shares = [width * _DIGIT[points] / 345 for width in widths]
    return Layout(points, _TIGHT, shares, False, _pages(table, widths, points))


def _widths(columns: list[tuple[TableEntry, ...]], of: Callable[[str], float]) -> list[float]:
    return [
        max((of(line) * _BOLD**e.best for e in column for line in _lines(e)), default=1)
        for column in columns
    ]


def _pages(table: Table, widths: list[float], points: int) -> list[range]:
    def height(entries: Iterable[TableEntry]) -> float:
        wrapped = (
            [_width(x) / width for x in _lines(e)] for e, width in zip(entries, widths, strict=True)
        )
        lines = (sum(1 if x <= 1 else math.ceil(1.2 * x) for x in shares) for shares in wrapped)
        return max(lines, default=1) * (points + 1.5) + 3

    starts_a_group = (a != b for a, b in itertools.pairwise(["", *(r.group for r in table.rows)]))
    heights = [
        *(
            height(row.entries) + 24 * starts
            for row, starts in zip(table.rows, starts_a_group, strict=True)
        ),
        *(8 * (len(note) // 85 + 1) for note in (*table.all_notes(), *table.footnotes())),
    ]
    head = height(map(TableEntry, table.header))
    starts, used = [0], head + 12 * (len(table.title + table.caption) // 70 + 1)
    for index, more in enumerate(heights):
        if used + more > _TALLEST_FLOAT and index > starts[-1]:
            starts.append(index)
            used = head + 36
        used += more
    return [range(*ends) for ends in itertools.pairwise([*starts, len(heights)])]
