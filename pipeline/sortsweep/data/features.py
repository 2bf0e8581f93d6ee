"""From a user's table to features. Every form of data, and `predict`, comes this way."""

from __future__ import annotations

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
    if not (names := [column for column in others if column not in texts]):
        raise UserError(f"{sheet.path} has no column of features.")
    source.note(f"These columns of {sheet.path.name} are the features: {listed(names)}.")
    sheet.name_what_is_unused([*roles, *others], source)
    return names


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
    sheets = parquet.read_blocks(path) if kind == "parquet" else csv_file.read_blocks(path, header)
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
        if absent := sorted(set(names) - set(sheet.columns), key=names.index):
            raise UserError(
                f"{sheet.path} lacks {plural(len(absent), 'column')} of the training data: "
                f"{listed(absent)}. Its own columns are {listed(sheet.columns)}."
            )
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
