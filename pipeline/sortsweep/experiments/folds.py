"""Cross-validation's splits of a table's rows."""

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.splits import shuffled

Rows = NDArray[np.intp]


def split(count: int, folds: int, fold: int) -> tuple[Rows, Rows]:
    """The training and the held-out rows: the same for every method, on every machine."""
    held_out = shuffled(count) % folds == fold
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def splits(count: int, folds: int) -> list[tuple[Rows, Rows]]:
    return [split(count, folds, fold) for fold in range(folds)]
