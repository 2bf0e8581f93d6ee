"""An exponential for Numba's loops, which a call to the C library's would keep from vectorising.

It is compiled into its callers, whose cached code an edit here does not replace.
"""

import math

import numpy as np

from sortcore._runtime.cpu import inlined

_DOUBLE = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_SINGLE = tuple(np.float32(term) for term in _DOUBLE[-8:])
_LOG_2 = math.log(2)


@inlined
def decay(distance: float) -> float:
    """``exp(-distance)`` for a distance of 0 or more, in its own type."""
    if isinstance(distance, np.float32):
        short = min(distance, np.float32(87))
        halvings = np.floor(short * np.float32(1 / _LOG_2) + np.float32(0.5))
        # The logarithm comes in two parts, of which the first multiplies exactly.
        rest32 = halvings * np.float32(0.693359375) - short + halvings * np.float32(-2.12194440e-4)
        total32 = np.float32(0)
        for term32 in _SINGLE:
            total32 = total32 * rest32 + term32
        total32 *= np.int32(np.int32(np.int32(127) - np.int32(halvings)) << 23).view(np.float32)
        return total32 if distance < np.float32(87) else np.float32(0)
    power = min(distance, 708.0) * (-1 / _LOG_2)
    whole = np.floor(power + 0.5)
    rest, total = (power - whole) * _LOG_2, 0.0
    for term in _DOUBLE:
        total = total * rest + term
    total *= np.int64((np.int64(np.int32(whole)) + 1023) << 52).view(np.float64)
    return total if distance < 708.0 else 0.0
