"""The error-free paper's tables: their layout and their published values."""

import csv
import functools
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import resources
from typing import Any

from sortsweep.report.names import paper_order
from sortsweep.settings.values import Settings

Place = tuple[Any, ...]  # values of a table's row keys, then of its column keys

MAIN_TABLES = ("1", "2", "3")
_SETTINGS = {"task": str, "n": int, "method": str, "scorer": str}
_STATED = ("steepness", "log10_lr", "hard_weight")


@dataclass(frozen=True)
class Published:
    table: str
    settings: Settings  # those that the paper states
    acc_em: float
    acc_ew: float

    def text(self) -> str:
        return f"{self.acc_em:.1f} ({self.acc_ew:.1f})"


@dataclass(frozen=True)
class PaperTable:
    number: str
    title: str
    rows: tuple[str, ...]
    columns: tuple[str, ...]
    seeds: int = 5
    remark: str = ""
    values: list[Published] = field(default_factory=list)

    def place(self, settings: Settings) -> Place:
        return tuple(settings.get(key) for key in (*self.rows, *self.columns))

    def settings(self, place: Place) -> Settings:
        return self.fixed() | dict(zip((*self.rows, *self.columns), place, strict=True))

    def fixed(self) -> Settings:
        """The task, length, method and scorer, as far as the whole table has the same."""
        varied = (*self.rows, *self.columns)
        return {key: self.values[0].settings[key] for key in _SETTINGS if key not in varied}

    def places(self) -> list[Place]:
        """Every row with every column, also where the paper has no value."""
        rows, columns = self.axes([self.place(value.settings) for value in self.values])
        return [row + column for row, column in itertools.product(rows, columns)]

    def axes(self, places: list[Place]) -> tuple[list[Place], list[Place]]:
        """The distinct rows and columns of `places`, in the paper's order."""
        split = len(self.rows)
        rows = _ordered(self.rows, {place[:split] for place in places})
        columns = _ordered(self.columns, {place[split:] for place in places})
        return rows[::-1] if self.rows == ("hard_weight",) else rows, columns


def _ordered(keys: tuple[str, ...], places: set[Place]) -> list[Place]:
    return sorted(places, key=lambda place: list(map(paper_order, keys, place)))


@functools.cache
def published_values() -> list[Published]:
    text = (resources.files("sortsweep.report") / "published.csv").read_text(encoding="utf-8")
    return [
        Published(
            line["table"],
            {key: parse(line[key]) for key, parse in _SETTINGS.items()}
            # The released code's attention gives the published values, and the text's does not.
            | ({"attention": "released"} if line["scorer"].startswith("transformer") else {})
            | {key: float(line[key]) for key in _STATED if line[key]},
            float(line["acc_em"]),
            float(line["acc_ew"]),
        )
        for line in csv.DictReader(line for line in text.splitlines() if not line.startswith("#"))
    ]


def published_for(settings: Settings, keys: Iterable[str]) -> list[Published]:
    """The values of the paper's main tables that have these settings."""
    main = (value for value in published_values() if value.table in MAIN_TABLES)
    return [v for v in main if all(v.settings.get(key) == settings.get(key) for key in keys)]


@functools.cache
def paper_tables() -> dict[str, PaperTable]:
    methods, attentions = ("scorer", "method"), ("scorer", "attention", "method")
    quoted = "The paper quotes its CNN baselines from Petersen et al. (2022)."
    illegible = "Most CNN cells were illegible in our copy of the paper, and have no value here."
    tables = [
        PaperTable("1", "Sorting four-digit MNIST", methods, ("n",), remark=quoted),
        PaperTable("2", "Sorting SVHN", methods, ("n",), remark=quoted),
        PaperTable("3", "Sorting image fragments", attentions, ("task", "n"), remark=illegible),
        *(
            PaperTable(
                str(number),
                f"Steepness and learning rate at n = {n}",
                ("log10_lr",),
                ("steepness",),
                seeds=1,
            )
            for number, n in enumerate((3, 5, 7, 9, 15, 32), start=14)
        ),
        PaperTable("20", "The weight λ of the hard loss", ("hard_weight",), ("n",)),
    ]
    for table in tables:
        table.values.extend(value for value in published_values() if value.table == table.number)
    return {table.number: table for table in tables}
