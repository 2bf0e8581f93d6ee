"""Warn of what lets a model score well on a user's data without learning anything."""

import hashlib
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source, listed
from sortsweep.data.splits import SPLIT_WORDS, shuffled

Rows = NDArray[np.intp]
_FEWEST_PAIRS, _MOST_PAIRS, _MOST_NUMBERS = 30, 4096, 2**17
_TELLING_SHARE = 0.995  # of the pairs that a feature puts in order
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"(?<![\d.])((19|20)\d\d([-/.][01]?\d|-?W\d\d|[01]\d[0-3]\d)(?!\d)|\d\d?[-/.]\d\d?[-/.]\d\d)"
    rf"|(?<![a-z]){_MONTH}[-/., ]+(\d\d?[-/., ]+)?(19|20)?\d\d\b",
    re.IGNORECASE,
)


def fingerprints(items: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """A number for each item, equal where the items are."""
    hashes = (hashlib.sha256((item + 0).tobytes()).digest()[:8] for item in items)  # -0 + 0 is 0
    return np.frombuffer(b"".join(hashes), np.uint64)


def warn_of_copies(
    source: Source,
    splits: Mapping[str, NDArray[np.uint64]],
    lists: Mapping[str, Rows] | None = None,
) -> None:
    """`splits` holds each split's fingerprints. A list is a copy if most of its rows are."""
    found, noun = [], "list" if lists else "item"
    if lists and len(np.unique(splits["train"])) < 0.9 * len(splits["train"]):
        # Rows of a few discrete features recur by chance, so only whole lists are compared.
        splits = {split: _of_whole_lists(splits[split], lists[split]) for split in splits}
    for later, earlier in [("test", "train"), ("valid", "train"), ("test", "valid")]:
        if not {later, earlier} <= splits.keys():
            continue
        seen = np.isin(splits[later], splits[earlier])
        if lists:
            members = np.unique(lists[later], return_inverse=True)[1]
            seen = 2 * np.bincount(members, seen) > np.bincount(members)
        if seen.any():
            found.append(
                f"{seen.sum():,} of the {len(seen):,} {SPLIT_WORDS[later]} {noun}s are identical "
                f"to a {SPLIT_WORDS[earlier]} {noun}{', or mostly so' if lists else ''}."
            )
    advice = "Scores on such duplicates are too high. Remove them, or put all copies in one split."
    if found:
        source.warn(" ".join([*found, advice]))
    elif not lists and (copies := sum(len(x) - len(np.unique(x)) for x in splits.values())):
        total = sum(map(len, splits.values()))
        source.warn(f"{copies:,} of the {total:,} items are identical to another of their split.")


def _of_whole_lists(prints: NDArray[np.uint64], lists: Rows) -> NDArray[np.uint64]:
    sums = np.zeros(lists.max() + 1, np.uint64)
    np.add.at(sums, lists, prints)
    return sums[lists]


def warn_of_telling_features(
    source: Source,
    read: Callable[[Rows], Iterable[NDArray[Any]]],
    values: NDArray[Any],
    names: Sequence[str],
    lists: Rows | None = None,
) -> None:
    """Those that by themselves order random pairs of one list, as a copy of the value does."""
    order = shuffled(len(values))
    if lists is not None:
        order = order[np.argsort(lists[order], kind="stable")]
    pairs = np.stack([order[:-1], order[1:]])
    is_apart = values[pairs[0]] != values[pairs[1]]
    pairs = pairs[:, is_apart if lists is None else is_apart & (np.diff(lists[order]) == 0)]
    if pairs.shape[1] < _FEWEST_PAIRS:
        return
    count = np.clip(_MOST_NUMBERS // len(names), 2 * _FEWEST_PAIRS, _MOST_PAIRS)
    pairs = pairs[:, shuffled(pairs.shape[1])[:count]]
    pairs = np.where(values[pairs[0]] < values[pairs[1]], pairs, pairs[::-1])
    low, high = (np.concatenate(list(read(rows))) for rows in pairs)
    known = ((low == low) & (high == high)).sum(axis=0)  # NaN is a missing feature
    in_order = np.maximum((low < high).sum(axis=0), (low > high).sum(axis=0))
    is_telling = (known >= _FEWEST_PAIRS) & (in_order >= _TELLING_SHARE * known)
    if telling := [names[index] for index in np.flatnonzero(is_telling).tolist()]:
        source.warn(
            f"These features each give the order of the values away: {listed(telling)}. If one is "
            "a copy of the value, or numbers the rows of a sorted file, the scores mean nothing. "
            "Remove it, or list its column under ignore_columns."
        )


def warn_of_dates(source: Source, list_names: Sequence[str]) -> None:
    if 2 * sum(bool(_DATE.search(name)) for name in list_names) > len(list_names):
        source.warn(
            "The lists are named by dates and split at random, so the model learns from days "
            "after those that it is tested on. Add a column `split` that tests on the latest."
        )
