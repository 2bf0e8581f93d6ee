"""From a user's table to features. Every form of data, and `predict`, comes this way."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sortsweep.data.file_types import format_of
from sortsweep.data.formats.contents import FeatureRows
from sortsweep.data.source import Source, listed
from sortsweep.data.splits import given_splits, split_column
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling
from sortsweep.text import plural

if TYPE_CHECKING:
    from sortsweep.data.formats.sheet import Sheet

_FEWEST_COUNTED = 20  # rows. Fewer may count up by chance


def feature_columns(
    sheet: Sheet, roles: Sequence[str], source: Source, *, allows_text: bool
) -> list[str]:
    """The columns of numbers, but for those that have other roles or are to be ignored."""
    for column in (*roles, *source.option("ignore_columns", [])):
        sheet.cells_of(column)  # names the nearest column if there is no such one
    others = [c for c in sheet.columns if c and c not in roles and not source.ignores(c)]
    texts = list(filter(sheet.is_text, others))
    advice = "Only numbers can be features. Turn such a column into numbers, or list it under"
    if texts and not allows_text:
        raise UserError(f"{sheet.path} has text in {listed(texts)}. {advice} ignore_columns.")
    if texts:
        left_out = f"{plural(len(texts), 'text column')} left out: {listed(texts)}."
        source.warn(f"{left_out} {advice} ignore_columns.")
    numbers = [column for column in others if column not in texts]
    counters = [c for c in numbers if len(numbers) > 1 and _numbers_the_rows(sheet, c, roles)]
    if counters:
        source.warn(f"These columns only number the rows, and are left out: {listed(counters)}.")
    if not (names := [column for column in numbers if column not in counters]):
        raise UserError(f"{sheet.path} has no column of features.")
    source.note(f"These columns of {sheet.path.name} are the features: {listed(names)}.")
    sheet.name_what_is_unused([*roles, *others], source)
    return names


def _numbers_the_rows(sheet: Sheet, column: str, roles: Sequence[str]) -> bool:
    """In a file that was sorted by its values, such a column would give them away."""
    if re.fullmatch(r"unnamed:_\d+(\.\d+)?", column):  # pandas' name for an index that it read
        return True
    if not all(map(str.isdigit, sheet.texts(column, _FEWEST_COUNTED))):
        return False
    cells = sheet.texts(column)
    if column in ("index", "level_0"):
        return len(set(cells)) == len(cells)
    counts = len(cells) >= _FEWEST_COUNTED and cells[0] in ("0", "1")
    # The places within a single list count up too.
    counts = counts and len(set(sheet.texts(roles[0]))) > 1
    return counts and cells == [str(int(cells[0]) + row) for row in range(len(cells))]


def find_columns(given: Sequence[str], wanted: Sequence[str], whose: object) -> list[int]:
    """Where each of a model's features lies among named columns, in any letter case."""
    spelled = list(map(spelling, given))
    places, counts = {name: place for place, name in enumerate(spelled)}, Counter(spelled)
    if absent := [name for name in wanted if name not in places]:
        raise UserError(
            f"{whose} lacks {plural(len(absent), 'column')} of the training data: "
            f"{listed(absent)}. Its own columns are {listed(spelled)}."
        )
    if twice := [name for name in wanted if counts[name] > 1]:
        raise UserError(f"{whose} has more than one column named {listed(twice)}.")
    return [places[name] for name in wanted]


def read_rows(
    path: Path, source: Source, names: list[str] | None = None, *, labelled: bool = True
) -> Iterator[FeatureRows]:
    """The rows of a file of ranking data. Each format's library is loaded only if it is needed.

    Args:
        names: The features that a table must have. By default they are its columns of numbers.
        labelled: Read the values and the splits too.
    """
    kind = format_of(path, "group_column" in source.options)
    if kind == "unknown":
        raise UserError(
            f"{path}: ranking data must be a .csv, .tsv, .parquet or .npz file, or SVMlight text "
            "in a .txt or .svm file. Only SVMlight text may be packed as .gz."
        )
    if kind == "npz":
        from sortsweep.data.formats import npz

        return npz.read_rows(path, source, labelled)
    if kind == "svmlight":
        from sortsweep.data.formats import svmlight

        return svmlight.read_rows(path, source)
    from sortsweep.data.formats import csv_file, parquet

    group = spelling(source.option("group_column", "qid"))
    value = spelling(source.option("value_column", "value")) if labelled else None
    header = list(filter(None, [group, value, *(names or [])]))
    if kind == "parquet":
        sheets = parquet.read_blocks(path, source)
    else:
        sheets = csv_file.read_blocks(path, header)
    return _table_rows(sheets, source, group, value, names or [])


def _table_rows(
    sheets: Iterator[Sheet], source: Source, group: str, value: str | None, names: list[str]
) -> Iterator[FeatureRows]:
    """The first block settles what each column is for, and the first cell with one the mark."""
    decimal, split = source.option("decimal"), None
    for number, sheet in enumerate(sheets):
        if number == 0 and value:
            _check_roles(sheet, source, group, value)
            split = split_column(
                sheet, [c for c in sheet.columns if c not in (group, value)], source
            )
            if not names:
                roles = [group, value, *filter(None, [split])]
                names = feature_columns(sheet, roles, source, allows_text=True)
                source.note(f"{group} names each row's list, and {value} is its value.")
        find_columns(sheet.columns, names, sheet.path)
        if value or group in sheet.columns:
            if "" in (groups := sheet.texts(group)):
                raise sheet.mistake(groups.index(""), group, "must name a list, but is empty.")
        else:
            source.warn(f"It has no column {group}, so all its rows are one list.")
            groups = [""] * len(sheet)
        sheet = sheet.with_decimal(decimal, [*names, *filter(None, [value])])
        decimal, features = sheet.decimal, sheet.numbers(names, gaps=True)
        values = sheet.numbers([value], gaps=True)[:, 0] if value else None
        splits = given_splits(sheet, split) if split else None
        yield FeatureRows(names, features, groups, values, splits, sheet)


def _check_roles(sheet: Sheet, source: Source, group: str, value: str) -> None:
    if group not in sheet.columns and "group_column" not in source.options:
        raise UserError(
            f"{sheet.path}: give {source.name} a group_column in params.yaml, to say which "
            f"of these names each row's list: {listed(sheet.columns)}."
        )
    if group == value:
        raise UserError(f"{sheet.path}: group_column and value_column name the same column.")
