"""Find items that are both learned from and scored on."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_WORDS


def fingerprints(items: Iterable[NDArray[Any]]) -> NDArray[np.uint64]:
    """A number for each item, equal where the items are."""
    hashes = (hashlib.sha256((item + 0).tobytes()).digest()[:8] for item in items)  # -0 + 0 is 0
    return np.frombuffer(b"".join(hashes), np.uint64)


def warn_of_copies(source: Source, splits: Mapping[str, NDArray[np.uint64]]) -> None:
    """`splits` holds each split's fingerprints."""
    found = [
        f"{count:,} of the {len(splits[later]):,} {SPLIT_WORDS[later]} items are identical to a "
        f"{SPLIT_WORDS[earlier]} item."
        for later, earlier in [("test", "train"), ("valid", "train"), ("test", "valid")]
        if {later, earlier} <= splits.keys()
        and (count := np.isin(splits[later], splits[earlier]).sum())
    ]
    advice = "Scores on such duplicates are too high. Remove them, or put all copies in one split."
    if found:
        source.warn(" ".join([*found, advice]))
    elif copies := sum(len(split) - len(np.unique(split)) for split in splits.values()):
        total = sum(map(len, splits.values()))
        source.warn(f"{copies:,} of the {total:,} items are identical to another of their split.")
