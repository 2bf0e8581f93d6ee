"""The forms "regression" and "label_ranking", from a CSV file with a header."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.catalog import is_built_in
from sortsweep.data.draft import Draft
from sortsweep.data.duplicates import warn_of_repeated_rows
from sortsweep.data.formats.csv_file import read_table
from sortsweep.data.formats.numerals import are_numbers
from sortsweep.data.formats.table import Table
from sortsweep.data.source import Source, listed
from sortsweep.data.splits import Facts
from sortsweep.errors import UserError, quoted
from sortsweep.settings.values import spelling

Floats = NDArray[np.float64]

MAX_COLUMNS = 1_000
_LARGEST = 1e100  # so that a sum of squares stays finite
_ROWS_THAT_SHOW_TEXT = 100
_SUFFIXES = (".csv", ".tsv", ".txt")


def own_file(source: Source) -> Path:
    if not source.path.is_file() or source.path.suffix.lower() not in _SUFFIXES:
        raise UserError(f"{source.path}: the source of {source.name} must be a .csv or .tsv file.")
    return source.require(source.path.name)


def read_regression(path: Path, source: Source) -> tuple[Floats, Floats]:
    """The features and the targets, which are the last column unless an option names another."""
    named = source.option("value_column")
    table = read_table(path, [named] if named else [])
    target = spelling(named) if named else _columns(table, source)[-1]
    features, targets = _split(table, source, [target], "regression")
    if np.ptp(targets) == 0:
        raise UserError(f"{path}: the target {quoted(target)} never changes.")
    if not named and not is_built_in(source.name, "regression"):
        source.warn(
            f"The last column, {quoted(target)}, is taken as the target. "
            "To choose the target yourself, set value_column in params.yaml."
        )
    return features, targets[:, 0]


def read_label_ranking(path: Path, source: Source) -> tuple[Floats, Floats]:
    """The features, and each label's rank. Labels that tie share their mean rank."""
    named = source.option("rank_columns", [])
    table = read_table(path, named)
    labels = list(map(spelling, named)) or [
        column for column in _columns(table, source) if re.match(r"rank(\d|_)", column)
    ]
    if len(labels) < 2:
        raise UserError(
            f"{path} needs two or more columns of ranks, named rank1, rank2, ... or rank_LABEL. "
            "Or list them as this data set's rank_columns in params.yaml."
        )
    if len(set(labels)) < len(labels):
        raise UserError(f"{path}: a column of ranks is named twice in {listed(labels)}.")
    features, ranks = _split(table, source, labels, "label_ranking")
    for row, column in np.argwhere((ranks < 1) | (ranks > len(labels)))[:1]:
        cause = f"must be a rank from 1 to {len(labels)}, but is {ranks[row, column]:g}."
        raise table.mistake(row, labels[column], cause)
    from scipy.stats import rankdata  # it takes a second to import

    shared = rankdata(ranks, axis=1)
    if changed := (shared != ranks).any(axis=1).sum():
        source.note(f"Rows whose ranks are renumbered, with the mean rank for ties: {changed:,}.")
    return features, shared


def write(draft: Draft, features: Floats, answers: Floats) -> Facts:
    """`answers` are targets, (rows,), or ranks, (rows, labels)."""
    draft.add("features", features)
    draft.add("targets" if answers.ndim == 1 else "ranks", answers.astype(np.float64))
    labels = {"labels": answers.shape[1]} if answers.ndim == 2 else {}
    return {"rows": len(features), "features": features.shape[1], **labels}


def _columns(table: Table, source: Source) -> list[str]:
    """Those that are to be read. A first one with no name is the row numbers of pandas or R."""
    ignored = list(map(spelling, source.option("ignore_columns", [])))
    for column in ignored:
        table.index(column)  # names the nearest column if there is no such one
    if len(table.columns) > MAX_COLUMNS:
        raise UserError(f"{table.path} has more than the limit of {MAX_COLUMNS:,} columns.")
    for index, column in enumerate(table.columns[1:], 1):
        if not column and not table.is_empty(index):
            raise UserError(f"{table.path}: column {index + 1} has values but no name.")
    columns = [column for column in table.columns if column and column not in ignored]
    if not columns:
        raise UserError(f"{table.path}: ignore_columns leaves no column.")
    return columns


def _split(table: Table, source: Source, answers: list[str], form: str) -> tuple[Floats, Floats]:
    """All other columns, and these."""
    features = [column for column in _columns(table, source) if column not in answers]
    if not features:
        raise UserError(f"{table.path} has no column of features.")
    for column in features:
        cells = table.texts(column, _ROWS_THAT_SHOW_TEXT)
        texts = np.flatnonzero(~are_numbers(cells))
        if 2 * len(texts) > len(cells):
            cause = (
                f"must be a number, but is {quoted(cells[texts[0]] or None)}. To leave the column "
                "out, list it as this data set's ignore_columns in params.yaml."
            )
            raise table.mistake(texts[0], column, cause)
    columns = [*features, *answers]
    numbers = table.numbers(columns, source.option("decimal")) + 0.0  # -0 becomes 0
    for row, index in np.argwhere(np.abs(numbers) > _LARGEST)[:1]:
        raise table.mistake(row, columns[index], f"is beyond the limit of ±{_LARGEST:g}.")
    source.note(f"These columns of {table.path.name} are the features: {listed(features)}.")
    source.note(f"These are to be predicted: {listed(answers)}.")
    table.name_what_is_unused(columns, source)
    if not is_built_in(source.name, form):
        _warn_of_doubts(table, columns, numbers, source)
        warn_of_repeated_rows(source, numbers[:, : len(features)])
    return numbers[:, : len(features)], numbers[:, len(features) :]


def _warn_of_doubts(table: Table, columns: list[str], numbers: Floats, source: Source) -> None:
    if 2 * are_numbers(columns).sum() > len(columns):
        source.warn(
            f"Row {table.header_row} is taken as the header, though it holds mostly numbers. "
            "If it is data, add a header above it."
        )
    for index in np.flatnonzero(np.abs(numbers).max(axis=0) >= 2**53):
        written = len(set(table.exact_numbers(columns[index], source.option("decimal"))))
        if (kept := len(np.unique(numbers[:, index]))) < written:
            source.warn(
                f"The {written:,} distinct values of {columns[index]} have more digits than a "
                f"64-bit float holds, and become {kept:,}. Subtract the smallest from all."
            )
