"""The parts that a report is made of, whatever format they are written in.

All strings are plain text. Each writer escapes them for its own format.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

Verdict = Literal["holds", "does not hold", "cannot tell", "not run"]


@dataclass(frozen=True)
class Dot:
    """A point of a small chart inside a table, with both coordinates in [0, 1]."""

    x: float
    y: float
    style: Literal["finished", "stopped", "diverged", "winner"]


@dataclass(frozen=True)
class Entry:
    """One cell of a table.

    Attributes:
        details: Smaller lines under the text.
        verdict: A word that the page colours, such as "reproduced".
        note: A footnote. Entries with the same one share a letter.
        chart, link: Shown on the page only. The link is the name of a block.
    """

    text: str = ""
    details: Sequence[str] = ()
    verdict: str = ""
    note: str = ""
    faint: bool = False
    chart: Sequence[Dot] = ()
    link: str = ""


@dataclass(frozen=True)
class Row:
    entries: Sequence[Entry]
    group: str = ""  # a heading over this row and the next ones that have the same


@dataclass(frozen=True)
class Table:
    """Written to the page, and to `tables/<name>.md` and `.tex`.

    Attributes:
        labels: How many of the first columns name the row. The others are centred.
        prose: For each column of running text, its share of the width.
        folded: If set, the page shows this line, and the table once it is opened.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Row]
    labels: int = 1
    prose: Mapping[int, float] = field(default_factory=dict)
    folded: str = ""

    def footnotes(self) -> dict[str, str]:
        """The mark of each distinct note."""
        notes = dict.fromkeys(e.note for row in self.rows for e in row.entries if e.note)
        return {note: letters(index) for index, note in enumerate(notes)}


@dataclass(frozen=True)
class Figure:
    """Written to the page, and to `figures/<name>.png` and `.pdf`."""

    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes
    inches: float  # its width


Block = Table | Figure | str  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Claim:
    """A statement with the verdict that the records give it.

    Attributes:
        source: The section of the paper that makes it, or "ours".
        finding: The figures behind the verdict, in a sentence.
        protocol: What was run to get them.
    """

    statement: str
    source: str
    verdict: Verdict
    finding: str
    protocol: str = ""
    evidence: Table | None = None


@dataclass(frozen=True)
class Contribution:
    """What one kind of experiment adds to the report. `cells` are rows of cells.csv."""

    sections: Sequence[Section] = ()
    claims: Sequence[Claim] = ()
    cells: Sequence[Mapping[str, object]] = ()


def row(*entries: Entry | str, group: str = "") -> Row:
    return Row([Entry(e) if isinstance(e, str) else e for e in entries], group)


def letters(index: int) -> str:
    """a, b, ..., z, aa, ab, ..."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def file_stem(name: str) -> str:
    """A block's name as a file, an anchor and a LaTeX label can all hold it."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"-{ord(match[0]):x}-", name)
