"""The L2 projection and its gradient on a CPU.

A block is held as its size and the sum of z - w relative to its last position, so that nothing
cancels however small the strength is. Indices are unsigned, which spares Numba a test for
negative ones at every access.
"""

import numpy as np
from numpy import uint64

from sortcore._runtime.cpu import Array, kernel, reordering_kernel, strict_kernel

# In the first slot of a list that was not sorted, since all of it is one block.
ONE_BLOCK = -1
_ONE = uint64(1)
_LARGEST = np.finfo(np.float64).max  # which 0 can multiply, as it cannot infinity


@kernel
def rank_without_sorting(
    start: int, stop: int, x: Array, lengths: Array, slots: Array, result: Array, strength: float
) -> Array:
    """Rank the lists that are sure to pool into one block, and return the rows that are left.

    The largest ball inside the permutahedron has squared radius n (n - 1) / 4. A list within it
    is only shifted: at strength 1, any with a deviation below sqrt(n - 1) / 2.
    """
    sharpness, left, count = 1 / strength, np.empty(stop - start, np.int64), 0
    for row in range(start, stop):
        n = lengths[row] if len(lengths) else x.shape[1]
        values, out = x[row, :n], result[row]
        origin = np.float64(values[0]) if n else 0.0
        total, squares = _moments(values, origin)
        mean = total / max(n, 1)
        if (squares - total * mean) * sharpness * sharpness < n * (n - 1.0) / 4:
            base = (n + 1) / 2 - mean * sharpness
            for item in range(n):
                out[item] = (values[item] - origin) * sharpness + base
            slots[row, 0] = ONE_BLOCK
        else:
            left[count] = row
            count += 1
    return left[:count]


@reordering_kernel
def _moments(values: Array, origin: float) -> tuple[float, float]:
    """The sums of the offsets from `origin` and of their squares."""
    total, squares = 0.0, 0.0
    for item in range(len(values)):
        offset = _difference(values[item], origin)
        total, squares = total + offset, squares + offset * offset
    return total, squares


@strict_kernel
def _difference(value: float, origin: float) -> float:
    """Apart from `_moments`, whose freedom to reorder would subtract the origins last."""
    return np.float64(value) - origin


@kernel
def project(
    ascending: Array, lengths: Array, rows: Array, slots: Array, result: Array,
    strength: float, sorts: bool, top_k: int,
) -> None:  # fmt: skip
    """Fill in result[rows] from their sorted lists, and mark the blocks' ends in slots[rows]."""
    width = ascending.shape[1]
    gaps, sums, sizes = np.empty(width), np.empty(width), np.empty(width)
    sharpness = 1 / strength
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else width
        if n == 0:
            continue
        values, k = ascending[own, :n], min(top_k, n)
        blocks = _pool(values, sharpness, sorts, k, gaps, sums, sizes)
        order, out, stop = slots[row], result[row], uint64(0)
        tops, bases = gaps, sums  # Their memory is reused.
        # A loop for each block is cheapest while blocks are few, since its end is mispredicted.
        by_blocks = 8 * blocks < n and not sorts
        for index in range(blocks):
            first, stop = stop, stop + uint64(np.int64(sizes[index]))
            last = stop - _ONE
            order[last] += 1
            grid = float(np.int64(stop) if k == 0 else np.int64(stop) > n - k)
            z, w = (grid, values[last]) if sorts else (values[last], grid)
            tops[index], bases[index] = z, w - sums[index] / sizes[index]
            if by_blocks:
                base = bases[index]
                for at in range(first, stop):
                    out[uint64(order[at] >> 1)] = (values[at] - z) * sharpness + base
        if by_blocks:
            continue
        block = uint64(0)
        for at in range(uint64(n)):
            slot = uint64(order[at])
            z = float(np.int64(at) + 1) if sorts else values[at]
            out[at if sorts else slot >> _ONE] = (z - tops[block]) * sharpness + bases[block]
            block += slot & _ONE


@kernel
def _pool(
    values: Array, sharpness: float, sorts: bool, k: int, gaps: Array, sums: Array, sizes: Array
) -> uint64:
    """Fill in the blocks and count them. A gap is the rise of z - w since the block before.

    The textbook algorithm, which comes last, takes a branch that cannot be predicted at every
    item. So sweeps without one first pool all violators at once, for as long as that pays. They
    multiply by 0 or 1, because the compiler would turn a choice between floats into a branch.
    """
    before = uint64(len(values))
    value_scale, grid_scale = (-1.0, sharpness) if sorts else (sharpness, -1.0)
    first_in_top = uint64(len(values) - k)
    top, gap, total, size = uint64(0), 0.0, 0.0, 1.0
    for at in range(_ONE, before):
        gaps[top], sums[top], sizes[top] = gap, total, size
        grid_rise = grid_scale if k == 0 or at == first_in_top else 0.0
        rise = min((values[at] - values[at - _ONE]) * value_scale + grid_rise, _LARGEST)
        pools = np.float64(np.int32(rise < 0))
        top += uint64(not rise < 0)
        gap, total = rise + pools * gap, pools * total - pools * rise * size
        size = 1 + pools * size
    gaps[top], sums[top], sizes[top] = gap, total, size
    count = top + _ONE

    while count < 0.75 * before:
        before = count
        top, gap, total, size = uint64(0), gaps[0], sums[0], sizes[0]
        low_total, low_size = total, size
        for at in range(_ONE, before):
            rise, high_total, high_size = gaps[at], sums[at], sizes[at]
            gaps[top], sums[top], sizes[top] = gap, total, size
            violates = (rise * high_size + high_total) * low_size < low_total * high_size
            pools = np.float64(np.int32(violates))
            top += uint64(not violates)
            gap, total = rise + pools * gap, pools * total + (high_total - pools * rise * size)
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
    lengths: Array,
    slots: Array,
    result: Array,
    strength: float,
    sorts: bool,
) -> None:
    """A block's mean goes to w, and what is left of `grad` goes to z."""
    means, stops = np.empty(grad.shape[1]), np.empty(grad.shape[1] + 1, np.int32)
    stops[0] = 0
    sharpness = 1 / strength
    for row in range(start, stop):
        n = uint64(lengths[row] if len(lengths) else grad.shape[1])
        if n and slots[row, 0] == ONE_BLOCK:
            incoming, out = grad[row, :n], result[row]
            mean = _moments(incoming, 0.0)[0] / n
            for at in range(n):
                out[at] = (incoming[at] - mean) * sharpness
            continue
        incoming, order, out = grad[row], slots[row], result[row]
        blocks = 0
        for at in range(n):
            blocks += order[at] & 1
        if 8 * blocks < n and not sorts:  # as in `project`
            first = last = uint64(0)
            for _ in range(blocks):
                total = np.float64(incoming[uint64(order[last] >> 1)])
                while not order[last] & 1:
                    last += _ONE
                    total += incoming[uint64(order[last] >> 1)]
                last += _ONE
                mean = total / np.int64(last - first)
                for at in range(first, last):
                    item = uint64(order[at] >> 1)
                    out[item] = (incoming[item] - mean) * sharpness
                first = last
            continue
        block, total = uint64(0), np.float64(0)
        for at in range(n):
            slot = uint64(order[at])
            total += incoming[at if sorts else slot >> _ONE]
            means[block], stops[block + _ONE] = total, at + _ONE
            block += slot & _ONE
            total *= np.int32(~order[at] & 1)  # as in `_pool`
        for index in range(block):
            means[index] /= stops[index + _ONE] - stops[index]
        block = uint64(0)
        for at in range(n):
            slot = uint64(order[at])
            item, mean = slot >> _ONE, means[block]
            out[item] = mean if sorts else (incoming[item] - mean) * sharpness
            block += slot & _ONE
