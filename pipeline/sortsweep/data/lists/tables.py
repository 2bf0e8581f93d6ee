"""Ranking data in a CSV or Parquet table."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortsweep.data.formats import csv_file, numerals, parquet
from sortsweep.data.formats.table import Table
from sortsweep.data.lists.block import Block
from sortsweep.data.own.splits import find_splits
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling
from sortsweep.text import plural

_MISSING = ("", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", "-")
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, np.nan)
_CELLS_THAT_SHOW_TEXT = 200


class TableReader:
    """The first block of rows settles what each column is for. `block.read` has the arguments."""

    def __init__(
        self, path: Path, kind: str, source: Source, names: list[str] | None, labelled: bool
    ) -> None:
        self._path, self._kind, self._source, self._names = path, kind, source, names
        self._group = spelling(source.option("group_column", "qid"))
        self._value = spelling(source.option("value_column", "value")) if labelled else None
        self._split: str | None = None
        self._decimal: str | None = source.option("decimal")

    def blocks(self) -> Iterator[Block]:
        if self._kind == "parquet":
            tables = parquet.read_blocks(self._path)
        else:
            tables = csv_file.read_blocks(self._path, [self._group] if self._value else [])
        for number, table in enumerate(tables):
            splits = self._splits(table, is_first=number == 0) if self._value else None
            if number == 0:
                names = self._features(table)
            self._settle_decimal(table, [*names, *filter(None, [self._value])])
            features = np.stack([self._numbers(table, name) for name in names], axis=1)
            values = self._numbers(table, self._value) if self._value else None
            groups = self._groups(table)
            yield Block(names, features, groups, values, splits, table, self._decimal or "point")

    def _features(self, table: Table) -> list[str]:
        source, roles = self._source, [self._group, self._value, self._split]
        if self._names is not None:
            if absent := [name for name in self._names if name not in table.columns]:
                raise UserError(
                    f"{self._path} lacks {plural(len(absent), 'column')} of the training data: "
                    f"{listed(absent)}. Its own columns are {listed(table.columns)}."
                )
            return self._names
        if self._group not in table.columns and "group_column" not in source.options:
            raise UserError(
                f"{self._path}: give {source.name} a group_column in params.yaml, to say which "
                f"of these names each row's list: {listed(table.columns)}."
            )
        if self._group == self._value:
            raise UserError(f"{self._path}: group_column and value_column name the same column.")
        for name in filter(None, [*roles, *source.option("ignore_columns", [])]):
            table.index(name)  # names the nearest column if there is no such one
        others = [c for c in table.columns if c and c not in roles and not source.ignores(c)]
        texts = [name for name in others if _is_text(table.cells[table.index(name)])]
        names = [name for name in others if name not in texts]
        if not names:
            raise UserError(f"{self._path} has no column of numbers to use as a feature.")
        source.note(
            f"In {self._path.name}, {self._group} names each row's list and {self._value} is its "
            f"value. The features are {listed(names)}."
        )
        if texts:
            source.warn(
                f"{plural(len(texts), 'text column')} left out: {listed(texts)}. Only numbers can "
                "be features. Turn such a column into numbers, or list it under ignore_columns."
            )
        table.name_what_is_unused([*filter(None, roles), *others], source)
        return names

    def _splits(self, table: Table, *, is_first: bool) -> NDArray[np.int8] | None:
        def words(name: str) -> NDArray[np.str_]:
            return np.array(_texts(table, name))

        names = [name for name in table.columns if name not in (self._group, self._value)]
        names = names if is_first else list(filter(None, [self._split]))
        found = names and find_splits(self._path, names, words, table.mistake, self._source)
        if not found and self._split:
            raise table.mistake(0, self._split, "from here on, a cell is not train, valid or test.")
        self._split, splits = found or (None, None)
        return splits

    def _groups(self, table: Table) -> list[str]:
        if not self._value and self._group not in table.columns:
            self._source.warn(f"It has no column {self._group}, so all its rows are one list.")
            return [""] * len(table)
        groups = _texts(table, self._group)
        if "" in groups:
            raise table.mistake(groups.index(""), self._group, "must name a list, but is empty.")
        return groups

    def _settle_decimal(self, table: Table, names: list[str]) -> None:
        """Once a cell has shown the mark, it holds for the rest of the file."""
        if self._decimal is None:
            cells = ((name, table.cells[table.index(name)]) for name in names)
            written = ((name, column) for name, column in cells if column.type == pa.string())
            marked = [n for n, c in written if pc.any(pc.match_substring_regex(c, "[.,]")).as_py()]
            self._decimal = table.shown_mark(marked) if marked else None

    def _numbers(self, table: Table, name: str) -> NDArray[np.float64]:
        cells = table.cells[table.index(name)]
        if _holds_numbers(cells):
            numbers = np.array(cells.cast(pa.float64(), safe=False))
            doubtful = np.isinf(numbers)
        elif cells.type == pa.string():
            # Without its usual gaps, a column of plain numbers is read many times as fast.
            cells = pc.if_else(pc.is_in(cells, pa.array(["", "NA"])), None, cells)
            numbers = np.array(numerals.read(cells, self._decimal or "point"))
            doubtful = ~np.isfinite(numbers) & np.asarray(cells.is_valid())
        else:
            raise table.mistake(0, name, f"must hold numbers, but its type is {cells.type}.")
        texts = _texts(table, name) if doubtful.any() else []
        for row in np.flatnonzero(doubtful).tolist():
            if texts[row].lower() not in _WORDS:
                cause = numerals.fault(texts[row], self._source.option("decimal"))
                raise table.mistake(row, name, cause)
            numbers[row] = _WORDS[texts[row].lower()]
        return np.asarray(numbers + 0.0)  # -0 becomes 0


def _texts(table: Table, name: str) -> list[str]:
    cells = table.cells[table.index(name)]
    try:
        return list(numerals.trimmed(cells.cast(pa.string()).fill_null("")).to_pylist())
    except pa.ArrowException:
        raise table.mistake(0, name, f"must be text or numbers, but is {cells.type}.") from None


def _holds_numbers(cells: pa.ChunkedArray) -> bool:
    types = pa.types
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_boolean, types.is_null)
    return any(test(cells.type) for test in tests)


def _is_text(cells: pa.ChunkedArray) -> bool:
    """Whether most of its first filled cells are no numbers. One such cell is a mistake."""
    if cells.type != pa.string():
        return not _holds_numbers(cells)
    words = pc.utf8_lower(numerals.trimmed(cells.drop_null()))
    filled = words.filter(pc.invert(pc.is_in(words, pa.array(list(_WORDS)))))
    first = filled[:_CELLS_THAT_SHOW_TEXT].to_pylist()
    return bool(first) and 2 * int(numerals.are_numbers(first).sum()) < len(first)
