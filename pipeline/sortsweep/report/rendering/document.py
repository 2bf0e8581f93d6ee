"""The parts that a report is made of, whatever format they are written in.

All strings are plain text. Each writer escapes them for its own format.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sortsweep.store.results import CellResult


@dataclass(frozen=True)
class Dot:
    """A point of a small chart inside a table, with both coordinates in [0, 1]."""

    x: float
    y: float
    style: Literal["finished", "stopped", "diverged", "winner"]


@dataclass(frozen=True)
class TableEntry:
    """What stands in one row and column of a table.

    Attributes:
        details: Smaller lines under the text.
        verdict: A word that the page colours, such as "reproduced".
        note: A footnote. Entries with the same one share a letter.
        rule: Explains a word of the entry. It stands once under the table, with no letter.
        best: It is set in bold.
        small_scale: It comes from reduced runs, and is set in italics.
        chart, link: Shown on the page only. The link is the name of a table or figure.
        results: The cells whose runs are behind it. The page links it to them.
    """

    text: str = ""
    details: Sequence[str] = ()
    verdict: str = ""
    note: str = ""
    rule: str = ""
    faint: bool = False
    best: bool = False
    small_scale: bool = False
    chart: Sequence[Dot] = ()
    link: str = ""
    results: Sequence[CellResult] = ()


DASH = TableEntry("–", faint=True)


@dataclass(frozen=True)
class Row:
    entries: Sequence[TableEntry]
    group: str = ""  # a heading over this row and the next ones that have the same


@dataclass(frozen=True)
class Table:
    """Written to the page, and to `tables/<name>.md`, `.tex` and `.csv`.

    Attributes:
        labels: How many of the first columns name the row. The others are centred.
        prose: For each column of running text, its share of the width.
        folded: If set, the page shows this line, and the table once it is opened.
        notes: Short paragraphs under the table.
        number: That of the error-free paper's table which it rebuilds.
        data: The rows of its CSV file, if they are to be other than the rows shown.
    """

    name: str
    title: str
    caption: str
    header: Sequence[str]
    rows: Sequence[Row]
    labels: int = 1
    prose: Mapping[int, float] = field(default_factory=dict)
    folded: str = ""
    notes: Sequence[str] = ()
    data: Sequence[Mapping[str, object]] = ()
    number: str = ""

    @property
    def heading(self) -> str:
        return f"Table {self.number}. {self.title}" if self.number else self.title

    def entries(self) -> list[TableEntry]:
        return [entry for row in self.rows for entry in row.entries]

    def is_left(self, column: int) -> bool:
        return column < self.labels or column in self.prose

    def all_notes(self) -> list[str]:
        return [*self.notes, *dict.fromkeys(entry.rule for entry in self.entries() if entry.rule)]

    def footnotes(self) -> dict[str, str]:
        """The mark of each distinct note."""
        notes = dict.fromkeys(entry.note for entry in self.entries() if entry.note)
        return {note: letters(index) for index, note in enumerate(notes)}


@dataclass(frozen=True)
class Piece:
    """A panel of a figure, or a key of its legend. The page lays them out to fit the screen."""

    png: bytes
    inches: tuple[float, float]
    text: str


@dataclass(frozen=True)
class Figure:
    """Written to the page, and to `figures/<name>.png` and `.pdf`.

    Attributes:
        shows_images: It holds items of a data set, whose colours a dark page must not change.
        folded: The page shows it once it is opened.
    """

    name: str
    title: str
    caption: str
    png: bytes
    pdf: bytes
    panels: Sequence[Piece]
    keys: Sequence[Piece]
    shows_images: bool
    folded: bool = False

    @property
    def heading(self) -> str:
        return self.title


Content = Table | Figure | str  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    contents: Sequence[Content]
    is_main: bool = False  # a report on the papers puts these first, and folds the others away


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    link: str  # the name of the table that shows it


@dataclass(frozen=True)
class Opening:
    """The first screen. `shipped` has the answers of the results that ship with sortsweep."""

    answer: str
    findings: Sequence[Finding]
    figure: Figure | None
    shipped: Mapping[str, str]
    reruns_the_papers: bool = True


def row(*entries: TableEntry | str, group: str = "") -> Row:
    return Row([TableEntry(e) if isinstance(e, str) else e for e in entries], group)


def letters(index: int) -> str:
    """a, b, ..., z, aa, ab, ..."""
    return (letters(index // 26 - 1) if index >= 26 else "") + chr(ord("a") + index % 26)


def file_stem(name: str) -> str:
    """The name of a table or figure, as a file, an anchor and a LaTeX label can all hold it."""
    return re.sub(r"[^A-Za-z0-9_-]", lambda match: f"-{ord(match[0]):x}-", name)
