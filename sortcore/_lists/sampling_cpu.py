"""A sample of a long list. It decides how a result is best worked out, and never the result."""

from functools import lru_cache

import numpy as np

from sortcore._runtime.cpu import Array

SIZE = 8192


@lru_cache(maxsize=64)
def _places(n: int) -> Array:
    # At random, since scores may well repeat with the period of any stride.
    return np.random.default_rng(0).integers(n, size=SIZE)


def sorted_sample(values: Array, size: int = SIZE) -> Array:
    sample = values.take(_places(len(values))[:size])
    sample.sort()
    return sample.astype(np.float64)
