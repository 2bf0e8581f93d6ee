"""Standardise feature vectors by the training split, a block of rows at a time.

The hard loss compares items, so a feature in large units would drown out all else.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft
from sortsweep.data.own.splits import Reader
from sortsweep.data.source import Source
from sortsweep.errors import UserError
from sortsweep.text import plural

Floats = NDArray[np.float64]


def standardise(path: Path, read: Reader, source: Source, draft: Draft) -> Reader:
    """Write the mean and the deviation, and return a reader of the standardised vectors."""

    def train() -> Iterator[Floats]:
        return (block.astype(np.float64) for block in read("train"))

    ends = [(block.min(axis=0), block.max(axis=0), len(block)) for block in read("train")]
    lows, highs, counts = zip(*ends, strict=True)
    low, high, count = reduce(np.minimum, lows), reduce(np.maximum, highs), sum(counts)
    varies = low.astype(np.float64) != high.astype(np.float64)
    with np.errstate(all="ignore"):
        mean = _sum(train(), len(low)) / count
        squares = _sum(((block - mean) ** 2 for block in train()), len(low))
        std = np.where(varies, np.sqrt(squares / count), 1)
    draft.add("feature_mean", mean)
    draft.add("feature_std", std)

    source.note(
        f"Each item has {plural(len(mean), 'feature')}, standardised by the training split, where "
        f"they run from {low.min():g} to {high.max():g}."
    )
    if constant := (low == high).sum():
        source.note(f"Features that never change in the training split: {constant:,}.")
    if low.dtype.kind in "iu":
        for index in np.flatnonzero(np.maximum(-1.0 * low, high) > 2**53)[:1]:
            source.warn(
                f"Feature {index} runs from {low[index]} to {high[index]}. Whole numbers beyond "
                "2^53 are rounded, so close ones become equal. Subtract the smallest from all."
            )

    def standardised(split: str) -> Iterator[NDArray[Any]]:
        for block in read(split):
            with np.errstate(all="ignore"):
                items = ((block - mean) / std).astype(np.float32)
            for index in np.flatnonzero(~(np.isfinite(items).all(axis=0) & np.isfinite(std)))[:1]:
                raise UserError(
                    f"{path}: feature {index} is too large or too small to standardise: it runs "
                    f"from {block[:, index].min():g} to {block[:, index].max():g}. Scale it."
                )
            yield items

    return standardised


def _sum(blocks: Iterable[Floats], width: int) -> Floats:
    """Each column's sum, rounded as NumPy rounds it for the whole array: digests depend on that.

    NumPy adds the rows one after another, except that it adds a single column in pairs.
    """
    if width == 1:
        return np.asarray(np.concatenate(list(blocks)).sum(axis=0))
    total = np.zeros(width)
    for block in blocks:
        total = np.vstack([total, block]).sum(axis=0)
    return total
