"""`sortcore.trimmed_mean` with its gradient, for an optimiser that works on NumPy arrays.

On a few hundred losses, a pass through PyTorch costs several times as much as the arithmetic.
"""

import numpy as np
from scipy.optimize import isotonic_regression

from sortsweep.estimators.linear import Floats


def soft_trimmed_mean(losses: Floats, kept: int, strength: float) -> tuple[float, Floats]:
    """The mean of the `kept` smallest soft-sorted losses, and its gradient. Strength 0 is exact."""
    order = losses.argsort()
    ascending = losses[order]
    first, stop, lift = kept - 1, kept, 0.0
    if strength > 0:
        # The soft sort pools neighbours into blocks. A block keeps its sum and spaces its values
        # 1 / strength apart, so only the block that the trim cuts changes the mean.
        edges = isotonic_regression(np.arange(len(losses)) - strength * ascending).blocks
        block = edges.searchsorted(kept)
        first, stop = int(edges[block - 1]), int(edges[block])
        lift = (kept - stop) / (2 * strength)
    total = ascending[:first].sum() + (kept - first) * (ascending[first:stop].mean() + lift)
    gradient = np.zeros_like(losses)
    gradient[order[:first]] = 1 / kept
    gradient[order[first:stop]] = (kept - first) / (stop - first) / kept
    return float(total) / kept, gradient
