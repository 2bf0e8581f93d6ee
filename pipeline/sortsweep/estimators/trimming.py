"""`sortcore.trimmed_mean` with its gradient, for an optimiser that works on NumPy arrays.

On a few hundred losses, a pass through PyTorch costs several times as much as the kernel itself.
"""

import numpy as np

from sortcore.kernels import isotonic_l2
from sortsweep.estimators.linear import Floats

_ONE_ROW = np.zeros(1, np.int64)


def soft_trimmed_mean(losses: Floats, kept: int, strength: float) -> tuple[float, Floats]:
    """The mean of the `kept` smallest soft-sorted losses, and its gradient. Strength 0 is exact."""
    order = losses.argsort()
    ascending = losses[order]
    values, first, stop = ascending, kept - 1, kept
    if strength > 0:
        values, block_ends = np.empty_like(ascending), np.zeros(len(losses), np.int32)
        isotonic_l2.project(
            ascending[None], _ONE_ROW, block_ends[None], values[None], strength, True, 0
        )
        stops = np.flatnonzero(block_ends) + 1
        block = stops.searchsorted(kept)
        first, stop = stops[block - 1] if block else 0, stops[block]
    # The losses of a block share its weight evenly, and only this block is cut by the trim.
    gradient = np.zeros_like(losses)
    gradient[order[:first]] = 1 / kept
    gradient[order[first:stop]] = (kept - first) / (stop - first) / kept
    return float(values[:kept].sum()) / kept, gradient
