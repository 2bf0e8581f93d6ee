"""Looks for NaN and infinities on a CPU, in one pass."""

from sortcore._runtime.cpu import Array, reordering_kernel


@reordering_kernel
def all_finite(values: Array) -> bool:
    flat, total = values.ravel(), values.dtype.type(0)
    for index in range(len(flat)):
        total += flat[index] - flat[index]  # NaN for NaN and for infinities
    return bool(total == 0)
