"""The forms "regression" and "label_ranking": features, and a target or ranks for each row."""

import re
from pathlib import Path

import numpy as np

from sortsweep.data.catalog import is_built_in
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.features import feature_columns
from sortsweep.data.formats.csv_file import read_sheet
from sortsweep.data.formats.numerals import are_numbers
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.leaks import fingerprints, warn_of_telling_features
from sortsweep.data.scaling import Floats
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError, quoted
from sortsweep.settings.values import spelling

MAX_COLUMNS = 1_000
_LARGEST = 1e100  # so that a sum of squares stays finite


def own_file(source: Source) -> Path:
    if not source.path.is_file() or source.path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise UserError(f"{source.path}: the source of {source.name} must be a .csv or .tsv file.")
    return source.require(source.path.name)


def read_regression(path: Path, source: Source) -> tuple[Floats, Floats]:
    """The features and the targets, which are the last column unless an option names another."""
    named = source.option("value_column")
    sheet = read_sheet(path, [named] if named else [])
    target = spelling(named) if named else _columns(sheet, source)[-1]
    features, targets = _features_and_answers(sheet, [target], source, "regression")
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
    labels = list(map(spelling, source.option("rank_columns", [])))
    sheet = read_sheet(path, labels)
    labels = labels or [c for c in _columns(sheet, source) if re.match(r"rank(\d|_)", c)]
    if len(labels) < 2:
        raise UserError(
            f"{path} needs two or more columns of ranks, named rank1, rank2, ... or rank_LABEL. "
            "Or list them as this data set's rank_columns in params.yaml."
        )
    if len(set(labels)) < len(labels):
        raise UserError(f"{path}: a column of ranks is named twice in {listed(labels)}.")
    features, ranks = _features_and_answers(sheet, labels, source, "label_ranking")
    for row, column in np.argwhere((ranks < 1) | (ranks > len(labels)))[:1]:
        cause = f"must be a rank from 1 to {len(labels)}, but is {ranks[row, column]:g}."
        raise sheet.mistake(row, labels[column], cause)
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


def _columns(sheet: Sheet, source: Source) -> list[str]:
    if columns := [column for column in sheet.columns if column and not source.ignores(column)]:
        return columns
    raise UserError(f"{sheet.path}: ignore_columns leaves no column.")


def _features_and_answers(
    sheet: Sheet, answers: list[str], source: Source, form: str
) -> tuple[Floats, Floats]:
    if len(sheet.columns) > MAX_COLUMNS:
        raise UserError(f"{sheet.path} has more than the limit of {MAX_COLUMNS:,} columns.")
    for index in filter(None, sheet.unnamed()):  # the first is the row names of pandas or R
        raise UserError(f"{sheet.path}: column {index + 1} has values but no name.")
    columns = [*feature_columns(sheet, answers, source, allows_text=False), *answers]
    source.note(f"These are to be predicted: {listed(answers)}.")
    sheet = sheet.with_decimal(source.option("decimal"), columns)
    numbers = sheet.numbers(columns)
    for row, index in np.argwhere(np.abs(numbers) > _LARGEST)[:1]:
        raise sheet.mistake(row, columns[index], f"is beyond the limit of ±{_LARGEST:g}.")
    features = numbers[:, : -len(answers)]
    if not is_built_in(source.name, form):
        _warn_of_doubts(sheet, columns, numbers, source)
        for answer in numbers.T[-len(answers) :]:
            warn_of_telling_features(source, lambda rows: [features[rows]], answer, columns)
        if copies := len(features) - len(np.unique(fingerprints(features))):
            source.warn(
                f"{copies:,} of the {len(features):,} rows have features identical to those of an "
                "earlier row. They can be both trained and tested on, which raises scores."
            )
    return features, numbers[:, -len(answers) :]


def _warn_of_doubts(sheet: Sheet, columns: list[str], numbers: Floats, source: Source) -> None:
    if 2 * are_numbers(columns).sum() > len(columns):
        source.warn(
            f"Row {sheet.header_row} is taken as the header, though it holds mostly numbers. "
            "If it is data, add a header above it."
        )
    for index in np.flatnonzero(np.abs(numbers).max(axis=0) >= 2**53):
        written = len(set(sheet.exact_numbers(columns[index])))
        if (kept := len(np.unique(numbers[:, index]))) < written:
            source.warn(
                f"The {written:,} distinct values of {columns[index]} have more digits than a "
                f"64-bit float holds, and become {kept:,}. Subtract the smallest from all."
            )
