"""Choose a LaTeX table's type size and column widths, so that it fits an `article` page."""

import math
import re
from dataclasses import dataclass

from sortsweep.report.rendering.document import Table, TableEntry

PADDING = 2.5  # points on each side of a column
LONGEST_WORD = 20  # a longer one, such as a commit, may break anywhere
_LINE = 342  # points; an `article` has 345
_DIGIT = {8: 4.26, 7: 4.0, 6: 3.68, 5: 3.41}  # its width in Computer Modern, by the type's size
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
    points: int  # the size of the type
    shares: list[float]  # of the line, for each column
    height: float  # in points, roughly, with the caption and the notes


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
    """The largest type in which no word sticks out. Spare room goes to the columns that wrap."""
    rows = [list(map(TableEntry, table.header)), *(row.entries for row in table.rows)]
    columns = [[line for e in column for line in _lines(e)] for column in zip(*rows, strict=True)]
    least = [max(map(_widest_word, column), default=1) for column in columns]
    # A paragraph must not take all the room from the others.
    most = [min(max(map(_width, column), default=1), 60) for column in columns]
    most = list(map(max, most, least))
    room = _LINE - 2 * PADDING * len(columns)
    # Type that only just fits would put every word on a line of its own.
    wanted = sum(least) + 0.1 * (sum(most) - sum(least))
    points = next((p for p in (8, 7) if wanted * _DIGIT[p] <= room), None)
    points = points or next((p for p in (7, 6) if sum(least) * _DIGIT[p] <= room), 5)

    spare = max(room / _DIGIT[points] - sum(least), 0)
    granted = min(spare / (sum(most) - sum(least) or 1), 1)
    widths = [low + granted * (high - low) for low, high in zip(least, most, strict=True)]

    def height(entry: TableEntry, width: float) -> int:
        wrapped = (_width(line) / width for line in _lines(entry))
        return sum(1 if share <= 1 else math.ceil(1.2 * share) for share in wrapped)

    lines = sum(max(map(height, row, widths), default=1) for row in rows)
    lines += 2 * len({row.group for row in table.rows} - {""})
    notes = sum(len(note) // 85 + 1 for note in (*table.all_notes(), *table.footnotes()))
    caption = len(table.title + table.caption) // 70 + 1
    total = lines * (points + 1.5) + 3 * len(rows) + 8 * notes + 12 * caption
    return Layout(points, [width * _DIGIT[points] / 345 for width in widths], total)
