"""The L2 projection and its gradient on a CPU, for lists that kernels/isotonic_cpu.py has sorted.

A block is held as its size and the sum of z - w relative to its last position, so that nothing
cancels however small the strength is. Indices are unsigned, which spares Numba a test for
negative ones at every access.
"""

from typing import Any

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from sortcore.kernels.cpu import kernel

Array = NDArray[Any]

_ONE = uint64(1)
# A gap that nothing pools across, and that can still be added to and multiplied by 0.
_WALL = 1e280


@kernel
def project(
    ascending: Array, slots: Array, result: Array, strength: float, sorts: bool, k: int
) -> None:
    """Fill in `result`, and mark the ends of the blocks in `slots`."""
    n = ascending.shape[1]
    gaps, sums, sizes = np.empty(n), np.empty(n), np.empty(n)
    sharpness = 1 / strength
    for row in range(ascending.shape[0]):
        values = ascending[row]
        blocks = _pool(values, sharpness, sorts, k, gaps, sums, sizes)
        stop = uint64(0)
        tops, bases = gaps, sums  # Their memory is reused.
        for index in range(blocks):
            stop += uint64(sizes[index])
            last = stop - _ONE
            slots[row, last] += 1
            grid = float(stop if k == 0 else stop > n - k)
            z, w = (grid, values[last]) if sorts else (values[last], grid)
            tops[index], bases[index] = z, w - sums[index] / sizes[index]
        block = uint64(0)
        for at in range(uint64(n)):
            slot = uint64(slots[row, at])
            z = float(at + _ONE) if sorts else values[at]
            result[row, at if sorts else slot >> _ONE] = (z - tops[block]) * sharpness + bases[
                block
            ]
            block += slot & _ONE


@kernel
def _pool(
    values: Array, sharpness: float, sorts: bool, k: int, gaps: Array, sums: Array, sizes: Array
) -> uint64:
    """Fill in the blocks and count them. A gap is the rise of z - w since the block before.

    The textbook algorithm, which comes last, takes a branch that cannot be predicted at every
    item. So sweeps without one first pool all violators at once, for as long as that pays.
    """
    before = uint64(len(values))
    value_scale, grid_scale = (-1.0, sharpness) if sorts else (sharpness, -1.0)
    first_in_top = uint64(len(values) - k)
    top, gap, total, size = uint64(0), _WALL, 0.0, 1.0
    for at in range(_ONE, before):
        gaps[top], sums[top], sizes[top] = gap, total, size
        grid_rise = grid_scale if k == 0 or at == first_in_top else 0.0
        rise = min((values[at] - values[at - _ONE]) * value_scale + grid_rise, _WALL)
        pools = rise < 0
        top += uint64(not pools)
        gap = gap + rise if pools else rise
        total = total - rise * size if pools else 0.0
        size = size + 1 if pools else 1.0
    gaps[top], sums[top], sizes[top] = gap, total, size
    count = top + _ONE

    while count < 0.875 * before:
        before = count
        top, gap, total, size = uint64(0), gaps[0], sums[0], sizes[0]
        low_total, low_size = total, size
        for at in range(_ONE, before):
            rise, high_total, high_size = gaps[at], sums[at], sizes[at]
            gaps[top], sums[top], sizes[top] = gap, total, size
            pools = (rise * high_size + high_total) * low_size < low_total * high_size
            top += uint64(not pools)
            gap = rise + pools * gap
            total = high_total + pools * (total - rise * size)
            size = high_size + pools * size
            low_total, low_size = high_total, high_size
        gaps[top], sums[top], sizes[top] = gap, total, size
        count = top + _ONE

    top = uint64(0)
    for at in range(count):
        gap, total, size = gaps[at], sums[at], sizes[at]
        while top and (gap * size + total) * sizes[top - _ONE] < sums[top - _ONE] * size:
            top -= _ONE
            total += sums[top] - gap * sizes[top]
            gap += gaps[top]
            size += sizes[top]
        gaps[top], sums[top], sizes[top] = gap, total, size
        top += _ONE
    return top


@kernel
def gradient(
    start: int,
    stop: int,
    grad: Array,
    slots: Array,
    result: Array,
    strength: float,
    sorts: bool,
) -> None:
    """A block's mean goes to w, and what is left of `grad` goes to z."""
    n = uint64(grad.shape[1])
    means = np.empty(n)
    sharpness = 1 / strength
    for row in range(start, stop):
        block, first, total = uint64(0), uint64(0), 0.0
        for at in range(n):
            slot = uint64(slots[row, at])
            total += grad[row, at if sorts else slot >> _ONE]
            if slot & _ONE:
                means[block] = total / (at + _ONE - first)
                block, first, total = block + _ONE, at + _ONE, 0.0
        block = uint64(0)
        for at in range(n):
            slot = uint64(slots[row, at])
            item, mean = slot >> _ONE, means[block]
            result[row, item] = mean if sorts else (grad[row, item] - mean) * sharpness
            block += slot & _ONE
