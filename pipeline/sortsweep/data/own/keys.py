"""A user's values as keys: numbers that keep their order, and keep them apart."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source


def as_keys(values: NDArray[Any], source: Source) -> NDArray[Any]:
    """Floats, unless rounding would make different values equal. `values` may hold Decimals."""
    floats = values.astype(np.float64)
    if values.dtype == np.float64 or values.dtype.itemsize < 8:
        return floats
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) == len(np.unique(floats)):
        return floats
    if all(abs(int(value)) < 2**63 and value == int(value) for value in distinct.tolist()):
        return values.astype(np.int64)
    source.warn(
        f"The values, from {distinct[0]} to {distinct[-1]}, have more digits than a 64-bit number "
        "holds. Each is replaced by its place in their order, counted from 0."
    )
    return places.astype(np.int64)
