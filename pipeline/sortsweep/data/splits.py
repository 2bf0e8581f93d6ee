"""Which of the three splits each item, or each list, belongs to."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source
from sortsweep.errors import UserError, not_among
from sortsweep.settings.values import spelling
from sortsweep.text import plural

SPLITS = ("train", "valid", "test")
SPLIT_WORDS = {"train": "training", "valid": "validation", "test": "test"}
SPLIT_SPELLINGS = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "vali", "validation", "dev"),
    "test": ("test", "testing"),
}
# An array and a fact that a user's items have only if a split has equal values. It tells a trial
# to allow ties, and gives such data a digest apart from the one that was scored strictly.
TIES = "ties"
_HELD_OUT_SHARE = 0.15
_CODES = {word: code for code, split in enumerate(SPLITS) for word in SPLIT_SPELLINGS[split]}
_COLUMN_NAMES = ("split", "splits", "subset", "set", "partition", "fold")

Codes = NDArray[np.int8]  # indices into SPLITS


class NamedColumns(Protocol):
    """A table, or the arrays of an .npz."""

    @property
    def path(self) -> Path: ...
    def texts(self, column: str) -> list[str]: ...
    def mistake(self, row: int, column: str, cause: str) -> UserError: ...


def split_column(table: NamedColumns, columns: Sequence[str], source: Source) -> str | None:
    """The one of these columns that gives the splits."""
    chosen = source.option("split_column")
    if chosen and spelling(chosen) not in map(spelling, columns):
        raise UserError(f"{table.path}: {not_among(chosen, 'there to give the splits', columns)}")
    wanted = [spelling(chosen)] if chosen else _COLUMN_NAMES
    for column in (column for name in wanted for column in columns if spelling(column) == name):
        words = set() if source.ignores(column) else set(table.texts(column))
        # Under any other name than the first, it may mean something else.
        if any(words) and (spelling(column) == wanted[0] or {*map(spelling, words)} <= {*_CODES}):
            return column
    return None


def given_splits(table: NamedColumns, column: str) -> Codes:
    words = table.texts(column)
    codes = {word: _CODES.get(spelling(word), -1) for word in set(words)}
    given = np.array([codes[word] for word in words], np.int8)
    for row in np.flatnonzero(given < 0)[:1]:
        raise table.mistake(row, column, not_among(words[row] or None, "a split", SPLITS))
    return given


def assign(given: Codes, order: NDArray[np.intp], noun: str, least: int, source: Source) -> Codes:
    """Take each split that the user left out from training.

    Args:
        given: All 0 if the user gave no splits.
        order: A random order of the things to be split, which `noun` names.
        least: How many of them such a split gets at least.
    """
    splits = given.copy()
    size = max(least, round(int((given == 0).sum()) * _HELD_OUT_SHARE))
    for code in (2, 1):
        if code not in given:
            splits[order[splits[order] == 0][:size]] = code
            source.note(
                f"No {SPLIT_WORDS[SPLITS[code]]} split was given, "
                f"so it is {plural(size, noun)} taken from the training {noun}s at random."
            )
    return splits


def shuffled(count: int) -> NDArray[np.intp]:
    """A random order of `count` rows that is the same on every machine and in every NumPy."""
    return np.argsort(np.random.PCG64(count).random_raw(count), kind="stable")


def tied_count(keys: NDArray[Any]) -> int:
    """How many of the keys equal another."""
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts[counts > 1].sum())
