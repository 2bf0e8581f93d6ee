"""Looks for NaN and infinities on a CPU, in one pass."""

from sortcore._runtime.cpu import Array, reordering_kernel


@reordering_kernel
def all_finite(values: Array) -> bool:
    total = values.dtype.type(0)
    for index in range(len(values)):
        total += values[index] - values[index]  # NaN for NaN and for infinities
    return bool(total == 0)
