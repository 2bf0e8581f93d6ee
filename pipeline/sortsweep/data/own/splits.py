"""The splits of a user's own items: which rows each gets, and what is written for it."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft
from sortsweep.data.duplicates import fingerprints, warn_of_overlap
from sortsweep.data.formats.pixels import warn_of_low_contrast
from sortsweep.data.source import Source
from sortsweep.data.splits import (
    SPLIT_SPELLINGS,
    SPLIT_WORDS,
    SPLITS,
    TIES,
    Facts,
    describe,
    tied_count,
)
from sortsweep.errors import UserError, not_among
from sortsweep.settings.values import spelling

Reader = Callable[[str], Iterable[NDArray[Any]]]  # a split's items, in blocks of rows

HELD_OUT_SHARE = 0.15
_CODES = {word: code for code, split in enumerate(SPLITS) for word in SPLIT_SPELLINGS[split]}
_OTHER_NAMES = ("splits", "subset", "set", "partition", "fold")


def find_splits(
    path: Path,
    names: Sequence[str],
    words: Callable[[str], NDArray[np.str_]],
    mistake: Callable[[int, str, str], UserError],
    source: Source,
) -> tuple[str, NDArray[np.int8]] | None:
    """The column or array that gives the splits, and each row's index into SPLITS.

    Args:
        names: The columns or arrays to choose from.
        words: Reads one of them.
        mistake: Makes the error for a row, a name and a cause.
    """
    chosen = source.option("split_column")
    if chosen and spelling(chosen) not in map(spelling, names):
        raise UserError(f"{path}: {not_among(chosen, 'there to give the splits', names)}")
    wanted = [spelling(chosen)] if chosen else ["split", *_OTHER_NAMES]
    for name in (name for want in wanted for name in names if spelling(name) == want):
        if source.ignores(name) or not (column := words(name)).astype(bool).any():
            continue
        distinct, places = np.unique(column, return_inverse=True)
        given = np.array([_CODES.get(spelling(word), -1) for word in distinct], np.int8)[places]
        if given.min() >= 0:
            return name, given
        if spelling(name) == wanted[0]:  # under any other name, it may mean something else
            row = int(given.argmin())
            raise mistake(row, name, not_among(str(column[row]) or None, "a split", SPLITS))
    return None


def assign(
    path: Path, given: NDArray[np.int8], keys: NDArray[Any], order: NDArray[np.intp], source: Source
) -> dict[str, NDArray[np.intp]]:
    """The rows of each split. One that the user left out is taken from the training rows.

    Args:
        given: Each row's index into SPLITS, as the user gave it; all 0 if they gave none.
        order: All rows, in a random order.
    """
    rows = {split: order[given[order] == code] for code, split in enumerate(SPLITS)}
    size = max(2, round(len(rows["train"]) * HELD_OUT_SHARE))
    for split in ("test", "valid"):
        if not len(rows[split]):
            rows[split], rows["train"] = rows["train"][:size], rows["train"][size:]
            source.note(
                f"No {SPLIT_WORDS[split]} split was given, "
                f"so {size:,} items were taken from the training items at random."
            )
    for split in SPLITS:
        values = keys[rows[split]]
        if len(values) < 2:
            raise UserError(
                f"{path} has too few items: each split needs two, "
                f"but the {SPLIT_WORDS[split]} split gets {len(values)} of the {len(given)}."
            )
        if values.min() == values.max():
            raise UserError(
                f"{path}: every value of the {SPLIT_WORDS[split]} split is {values[0]:g}, "
                "so there is no order to learn or to score."
            )
    return rows


def write(
    source: Source,
    draft: Draft,
    keys: NDArray[Any],
    rows: dict[str, NDArray[np.intp]],
    shape: tuple[int, ...],
    read: Reader,
) -> Facts:
    """Write the splits, and warn of what would make their scores misleading."""
    are_images = len(shape) == 3
    prints, brightest, darkest = {}, [], 255
    for split in SPLITS:
        draft.add(f"{split}_keys", keys[rows[split]])
        dtype = np.uint8 if are_images else np.float32
        items = draft.rows(f"{split}_items", (len(rows[split]), *shape), dtype)
        prints[split], first = np.empty(len(rows[split]), np.uint64), 0
        for block in read(split):
            items.write(first, block)
            prints[split][first : first + len(block)] = fingerprints(block)
            first += len(block)
            if are_images:
                brightest.append(block.max(axis=(1, 2, 3)))
                darkest = min(darkest, int(block.min()))
    if are_images:
        warn_of_low_contrast(source, darkest, np.concatenate(brightest))
    warn_of_overlap(source, prints)
    facts = describe({split: len(rows[split]) for split in SPLITS}, shape, None)
    if any(tied_count(keys[rows[split]]) for split in SPLITS):
        draft.add(TIES, np.ones(1, bool))
        facts[TIES] = True
    return facts
