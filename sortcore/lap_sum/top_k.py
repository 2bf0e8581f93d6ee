"""LapSum's top-k weights on a CPU. They need one threshold, so no list's order is found.

A short list sorts its values. A long one sorts only a band around the threshold, since the items
on either side of that enter the soft count through one sum each.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from sortcore._lists import sampling_cpu, sorting_cpu
from sortcore._runtime.cpu import Array, inlined, kernel, reordering_kernel, run_in_threads
from sortcore._runtime.exponential import decay

_LONG = 2 * sampling_cpu.SIZE
_BLOCK = 2**16  # items of a long list, which threads share out
_FEW = 512  # items, whose sum float32 keeps well enough
_NANOSECONDS_AN_ITEM = 5


def forward(
    x: Array, lengths: Array, ks: Array, temperature: float, tails: Array, out: Array
) -> None:
    """Write the weights, and each one's distance from 0 or 1, for the real items of x."""
    sharpness = min(1 / temperature, 1e308)

    def short(start: int, stop: int) -> None:
        for rows in sorting_cpu.spans(start, stop, x.shape[1]):
            ascending = sorting_cpu.values(x[rows], own := lengths[rows])
            _of_sorted(x[rows], ascending, own, ks[rows], sharpness, tails[rows], out[rows])

    def long(start: int, stop: int) -> None:
        for row in range(start, stop):
            real = np.s_[row, : lengths[row] if len(lengths) else None]
            if not 0 < ks[row] < len(x[real]):
                out[real], tails[real] = ks[row] > 0, 0
                continue
            point = _select(x[real], ks[row], sharpness)
            _by_block(_write_blocks, x[real], *point, sharpness, tails[real], out[real])

    run_in_threads(short if x.shape[1] < _LONG else long, len(x), x.shape[1] * _NANOSECONDS_AN_ITEM)


def _by_block(work: Any, values: Array, *arguments: Any) -> None:
    run_in_threads(work, -(-len(values) // _BLOCK), _BLOCK, values, *arguments)


def _select(values: Array, k: float, sharpness: float) -> tuple[float, float]:
    """The threshold's anchor and offset. A sample tells where to look, and a miss is seen."""
    if (n := len(values)) < _LONG:  # A padded list may be too short for a sample.
        return _in_band(np.sort(values), 0.0, 0.0, n - k, sharpness)[:2]  # type: ignore[no-any-return]
    sample = sampling_cpu.sorted_sample(values, n // 64)
    size = len(sample)
    anchor, offset, _ = _in_band(sample, 0.0, 0.0, size * (1 - k / n), sharpness)
    place = int(sample.searchsorted(anchor + offset / sharpness))
    margin = 8 + 4 * math.isqrt(min(place, size - place))
    found = np.empty(n + 1, values.dtype)  # Only the pages that are written take memory.
    while True:
        low = sample[place - margin] if margin <= place else -math.inf
        high = sample[place + margin] if margin < size - place else math.inf
        sums = np.empty((-(-n // _BLOCK), 4))
        _by_block(_split_blocks, values, low, high, sharpness, found, sums)
        below, above, lower, _ = sums.sum(0)
        parts = (found[i * _BLOCK :][: int(count)] for i, count in enumerate(sums[:, 3]))
        ends = [[end] * bool(total) for end, total in ((low, below), (high, above))]
        band = np.sort(np.concatenate([*ends, *parts]))
        level = n - k - lower + bool(below)
        anchor, offset, is_inside = _in_band(band, below, above, level, sharpness)
        if is_inside:
            return anchor, offset
        margin *= 8


@reordering_kernel
def _outer_sums(values: Array, low: float, high: float, distances: Array) -> Any:
    zero = distances.dtype.type(0)
    below, above, lower = zero, zero, np.int32(0)
    for at in range(len(values)):
        term, is_low = decay(distances[at]), values[at] <= low
        below += term if is_low else zero
        above += term if (values[at] >= high) & ~is_low else zero
        lower = np.int32(lower + is_low)
    return below, above, lower


@kernel
def _split_blocks(
    start: int, stop: int, values: Array, low: float, high: float, sharpness: float, found: Array,
    sums: Array,
) -> None:  # fmt: skip
    """For each block: the sums p and q at the band's ends, its items below, and those in it."""
    least, most = values.dtype.type(low), values.dtype.type(high)
    distances = np.empty(_FEW, values.dtype)
    for block in range(start, stop):
        out, count, sums[block] = found[block * _BLOCK :], np.uint64(0), 0.0
        for first in range(block * _BLOCK, min((block + 1) * _BLOCK, len(values)), _FEW):
            part = values[first : first + _FEW]
            for at in range(len(part)):
                distances[at] = max(low - part[at], part[at] - high, 0.0) * sharpness
            below, above, lower = _outer_sums(part, least, most, distances)
            sums[block, 0] += below
            sums[block, 1] += above
            sums[block, 2] += lower
            for at in range(len(part)):
                if (part[at] > least) & (part[at] < most):
                    out[count] = part[at]
                    count += np.uint64(1)
        sums[block, 3] = count


@kernel
def _in_band(values: Array, below: float, above: float, level: float, sharpness: float) -> Any:
    return _solve(values, below, above, level, sharpness, np.empty((2, len(values) + 1)))


@partial(inlined, fastmath={"contract"})
def _solve(
    values: Array, first: float, last: float, level: float, sharpness: float, scratch: Array
) -> tuple[float, float, bool]:
    """Where the soft count of sorted values reaches ``level``: an anchor, and an offset from it.

    If ``first`` or ``last`` is not 0, that value stands for items whose terms have this sum, and
    the point is right only if it lies between them, as the third result says.
    """
    n, decays, below = len(values), scratch[0], scratch[1]
    for at in range(n - 1):
        gap = np.float64(values[at + 1]) - np.float64(values[at])
        decays[at + 1] = decay(gap * sharpness)
    decays[0] = decays[n] = 0.0
    below[0], below[1] = 0.0, first or 1.0
    p = below[1]
    for at in range(1, n):
        below[at + 1] = p = 1.0 + decays[at] * p
    # From the top, to the stretch that has m values below it and reaches the level.
    m, q = (n - 1, last) if last else (n, 0.0)
    is_inside = not last or m + (q - below[m] * decays[m]) / 2 >= level
    while m > 0 and m + (q * decays[m] - below[m]) / 2 > level:
        m, q = m - 1, 1.0 + q * decays[m]
    low, high = np.float64(values[max(m - 1, 0)]), np.float64(values[min(m, n - 1)])
    excess, p = level - m, below[m]
    is_inside = is_inside and not (first and m == 0)
    if excess == 0:
        return low, (min((high - low) * sharpness, 1e300) + math.log(p / q)) / 2, is_inside
    larger = abs(excess) + math.sqrt(excess * excess + p * q * decays[m])
    is_high = excess > 0
    return high if is_high else low, math.log(larger / q if is_high else p / larger), is_inside


@partial(inlined, fastmath={"contract"})
def _write(
    values: Array, anchor: float, offset: float, sharpness: float, tails: Array, out: Array
) -> None:
    half, one = values.dtype.type(0.5), values.dtype.type(1)
    for at in range(len(values)):
        out[at] = (anchor - values[at]) * sharpness + offset
    for at in range(len(values)):  # A loop of its own has twice the lanes in float32.
        ahead = out[at]
        tails[at] = tail = decay(abs(ahead)) * half
        out[at] = tail if ahead > 0 else one - tail


@partial(kernel, fastmath={"contract"})
def _write_blocks(
    start: int, stop: int, values: Array, anchor: float, offset: float, sharpness: float,
    tails: Array, out: Array,
) -> None:  # fmt: skip
    for first in range(start * _BLOCK, min(stop * _BLOCK, len(values)), 4 * _FEW):
        last = first + 4 * _FEW
        _write(values[first:last], anchor, offset, sharpness, tails[first:last], out[first:last])


@partial(kernel, fastmath={"contract"})
def _of_sorted(
    x: Array, ascending: Array, lengths: Array, ks: Array, sharpness: float, tails: Array,
    out: Array,
) -> None:  # fmt: skip
    scratch = np.empty((2, x.shape[1] + 1))
    for row in range(len(x)):
        n, k = lengths[row] if len(lengths) else x.shape[1], ks[row]
        if 0 < k < n:
            anchor, offset, _ = _solve(ascending[row, :n], 0.0, 0.0, n - k, sharpness, scratch)
            _write(x[row, :n], anchor, offset, sharpness, tails[row], out[row])
        else:
            out[row], tails[row] = k > 0, 0.0


@reordering_kernel
def _mean(grad: Array, tails: Array) -> float:
    total, weight = 0.0, 0.0
    for at in range(len(tails)):
        total, weight = total + grad[at] * np.float64(tails[at]), weight + tails[at]
    return total / weight if weight else 0.0


@kernel
def gradient(
    start: int, stop: int, grad: Array, lengths: Array, tails: Array, result: Array,
    temperature: float,
) -> None:  # fmt: skip
    """A weight's slope is its tail, and the threshold moves so that their sum stays."""
    sharpness = min(1 / temperature, 1e308)
    for row in range(start, stop):
        own = tails[row, : lengths[row] if len(lengths) else tails.shape[1]]
        incoming, out = grad[row], result[row]
        mean = _mean(incoming, own)
        for at in range(len(own)):
            out[at] = (incoming[at] - mean) * own[at] * sharpness
