"""Where each item stands within its own list."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Counts = NDArray[np.intp]


def places(values: NDArray[Any], lists: NDArray[Any]) -> tuple[Counts, Counts]:
    """For each item, how many of its list are below it, and how many equal it (itself too)."""
    order = np.lexsort((values, lists))
    values, lists = values[order], lists[order]
    new_list = np.r_[True, lists[1:] != lists[:-1]]
    new_value = new_list | np.r_[True, values[1:] != values[:-1]]
    run = np.cumsum(new_value) - 1
    below, equal = np.empty_like(order), np.empty_like(order)
    below[order] = np.flatnonzero(new_value)[run] - np.flatnonzero(new_list)[new_list.cumsum() - 1]
    equal[order] = np.bincount(run)[run]
    return below, equal


def have_order(values: NDArray[Any], lengths: NDArray[Any]) -> NDArray[np.bool_]:
    """Which lists have two different values. The lists lie one after another in `values`."""
    starts = lengths.cumsum() - lengths
    return np.asarray(np.minimum.reduceat(values, starts) < np.maximum.reduceat(values, starts))
