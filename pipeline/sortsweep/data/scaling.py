"""Put features on a common scale, by the training split. A trained model does the same.

The hard loss compares items, so a feature in large units would drown out all else.
"""

import math
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source
from sortsweep.text import plural

Floats = NDArray[np.float64]
Blocks = Iterable[NDArray[Any]]  # the training rows, a few megabytes at a time
Array = TypeVar("Array", bound=Any)  # of NumPy or of torch

RANKING_LIMIT = 1e30  # ranking data may have any outlier, and float32 has to hold it
_SAMPLE_NUMBERS = 2**22


def standardise(features: Array, centre: Array, scale: Array, limit: float = math.inf) -> Array:
    scaled: Array = ((features - centre) / scale).clip(-limit, limit)
    return scaled


def mean_and_deviation(read: Callable[[], Blocks], source: Source) -> tuple[Floats, Floats]:
    """The centre and the scale of a user's feature vectors."""
    ends = [(block.min(axis=0), block.max(axis=0), len(block)) for block in read()]
    lows, highs, counts = zip(*ends, strict=True)
    low, high, count = reduce(np.minimum, lows), reduce(np.maximum, highs), sum(counts)
    source.note(
        f"Each item has {plural(len(low), 'feature')}, standardised by the training split, where "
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
    varies = low.astype(np.float64) != high.astype(np.float64)
    with np.errstate(all="ignore"):
        mean = _sum((block.astype(np.float64) for block in read()), len(low)) / count
        squares = _sum(((block.astype(np.float64) - mean) ** 2 for block in read()), len(low))
        return mean, np.where(varies, np.sqrt(squares / count), 1)


def median_and_distance(blocks: Blocks, count: int, width: int) -> tuple[Floats, Floats]:
    """Those of ranking data, where one outlier could set a deviation. From evenly spaced rows."""
    step, first = 1 + count * width // _SAMPLE_NUMBERS, 0
    sample, largest = [], np.zeros(width)
    for block in blocks:
        sample.append(block[-first % step :: step].copy())  # a view would keep the block alive
        largest = np.fmax(largest, np.fmax.reduce(np.abs(block), initial=0))
        first += len(block)
    # A rare feature may never change within the sample.
    centre, scale = np.zeros(width), np.where(largest > 0, largest, 1)
    for index, column in enumerate(np.concatenate(sample).T):
        if len(known := column[~np.isnan(column)]):
            centre[index] = np.median(known)
            if len(others := known[known != centre[index]]):
                scale[index] = np.median(np.abs(others - centre[index]))
    return centre, scale


def _sum(blocks: Blocks, width: int) -> Floats:
    """Each column's sum, rounded as NumPy rounds it for the whole array: digests depend on that.

    NumPy adds the rows one after another, except that it adds a single column in pairs.
    """
    if width == 1:
        return np.asarray(np.concatenate(list(blocks)).sum(axis=0))
    return reduce(lambda total, block: np.vstack([total, block]).sum(0), blocks, np.zeros(width))
