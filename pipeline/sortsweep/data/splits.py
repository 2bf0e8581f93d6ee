"""The form "items": three disjoint splits of items with their keys."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.catalog import Official
from sortsweep.data.draft import Draft
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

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
Facts = dict[str, Any]


class Labelled(NamedTuple):
    """Items of shape (count, *item_shape), channels first, and a key for each."""

    items: NDArray[Any]
    keys: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "Labelled":
        return Labelled(self.items[rows], self.keys[rows])


def shuffled(count: int) -> NDArray[np.intp]:
    """A random order of `count` rows that is the same on every machine and in every NumPy."""
    return np.argsort(np.random.PCG64(count).random_raw(count), kind="stable")


def held_out(count: int, size: int) -> NDArray[np.bool_]:
    """Mark `size` of `count` rows, at random."""
    marks = np.zeros(count, dtype=bool)
    marks[shuffled(count)[:size]] = True
    return marks


def tied_count(keys: NDArray[Any]) -> int:
    """How many of the keys equal another."""
    counts = np.unique(keys, return_counts=True)[1]
    return int(counts[counts > 1].sum())


def write_official(draft: Draft, train: Labelled, test: Labelled, official: Official) -> Facts:
    """Write a built-in set. A sample of it gives a tenth of its training items to validation."""
    count = len(train.keys)
    whole = count == official.train + official.valid
    valid = held_out(count, official.valid if whole else min(official.valid, count // 10))
    splits = {"train": train.take(~valid), "valid": train.take(valid), "test": test}
    return write_splits(draft, splits, official)


def write_splits(
    draft: Draft, splits: Mapping[str, Labelled], official: Official | None = None
) -> Facts:
    counts = {split: len(splits[split].keys) for split in SPLITS}
    facts = describe(counts, splits["train"].items.shape[1:], official)
    for split in SPLITS:
        draft.add(f"{split}_items", splits[split].items)
        draft.add(f"{split}_keys", splits[split].keys)
    return facts


def describe(
    counts: Mapping[str, int], item_shape: tuple[int, ...], official: Official | None
) -> Facts:
    shortfall = None
    if official is not None:
        if not all(counts.values()):
            raise UserError(
                f"Too few {official.noun} to train on: the source needs at least 10 for training "
                f"and 1 for testing, but has {counts['train'] + counts['valid']} "
                f"and {counts['test']}."
            )
        parts = [
            f"{counts[split]:,} {'of' if counts[split] < whole else 'in place of'} {whole:,} {word}"
            for split, whole, word in [
                ("train", official.train, "training"),
                ("test", official.test, "test"),
            ]
            if counts[split] != whole
        ]
        shortfall = f"{' and '.join(parts)} {official.noun}" if parts else None
    return {**counts, "item_shape": list(item_shape), "shortfall": shortfall}


def blank_items(item_shape: tuple[int, ...], count: int = 256) -> Arrays:
    generator = np.random.default_rng(0)
    parts: Arrays = {
        "items": generator.integers(256, size=(count, *item_shape), dtype=np.uint8),
        "keys": generator.integers(10, size=count),
    }
    return {f"{split}_{part}": array for split in SPLITS for part, array in parts.items()}
