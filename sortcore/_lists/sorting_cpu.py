"""The first step of FastSort and LapSum on a CPU: a stable sort of each row.

Row ``r`` of an array holds a list in its first ``lengths[r]`` columns, or in all of them if
``lengths`` is empty. The order goes into ``slots``: twice the index of each position's item,
which leaves a bit for the caller.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy import uint64
from torch import Tensor

from sortcore._runtime.cpu import Array, array_of, kernel
from sortcore._runtime.exponential import decay

# Beyond this, an index leaves too few of 32 bits to tell neighbours apart.
_LONGEST_FOR_SHORT_KEYS = 8192
# Lists are taken a few at a time, so that their working copy stays in the cache.
_ITEMS_AT_ONCE = 2**14


def chunks(rows: Array, n: int) -> Iterator[Array]:
    """``rows`` in the portions in which to sort them."""
    step = max(_ITEMS_AT_ONCE // n, 1)
    return (rows[first : first + step] for first in range(0, len(rows), step))


def spans(start: int, stop: int, n: int) -> Iterator[slice]:
    """The same for consecutive rows."""
    step = max(4 * _ITEMS_AT_ONCE // n, 1)
    return (slice(first, min(first + step, stop)) for first in range(start, stop, step))


def values(x: Array, lengths: Array) -> Array:
    """The lists' ascending values, which take a third of the time that their order does."""
    if not len(lengths):
        return np.sort(x)
    ascending = np.where(np.arange(x.shape[1]) < lengths[:, None], x, np.inf)
    ascending.sort()
    return ascending


def sortable(keys: Tensor) -> Array:
    """Finite floats in the keys' order. They are float32, which sorts fastest, if that will do."""
    if keys.is_complex():
        raise TypeError(f"Complex numbers have no order, but the keys are {keys.dtype}.")
    given = array_of(keys.float() if keys.itemsize < 4 else keys)
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.float32, np.float64):
            floats = given.astype(dtype, copy=False)
            is_exact = floats is given or (floats.astype(given.dtype) == given).all()
            if is_exact and np.isfinite(floats).all():
                return floats
    return np.unique(given, return_inverse=True)[1].reshape(given.shape).astype(np.float64)


def sort(x: Array, lengths: Array, rows: Array, slots: Array) -> Array:
    """The finite lists ``x[rows]`` in stable ascending order, in float64.

    NumPy sorts plain integers with SIMD, several times as fast as any stable argsort. So each item
    becomes an integer with its value in the high bits and its index in the low ones.
    """
    n = x.shape[1]
    ascending = np.empty((len(rows), n))
    if n <= _LONGEST_FOR_SHORT_KEYS:
        short_keys, index_bits = np.empty((len(rows), n), np.int32), n.bit_length()
        _pack_rounded(x, lengths, rows, index_bits, short_keys)
        short_keys.sort()
        if _gather_and_mend(x, lengths, rows, index_bits, short_keys, slots, ascending):
            return ascending
    if x.itemsize == 8:
        lists = x[rows]
        if len(lengths):
            lists[np.arange(n) >= lengths[rows, None]] = np.inf
        keys = lists.argsort(kind="stable")
    else:
        keys = ascending.view(np.int64)
        _pack(x.view(np.int32), lengths, rows, keys)
        keys.sort()
    _gather(x, lengths, rows, keys, slots, ascending)
    return ascending


@partial(kernel, fastmath=True)  # There is no NaN to look out for.
def _extremes(values: Array) -> tuple[float, float]:
    least = most = values[0]
    for item in range(len(values)):
        least, most = np.fmin(least, values[item]), np.fmax(most, values[item])
    return np.float64(least), np.float64(most)


@kernel
def _pack_rounded(x: Array, lengths: Array, rows: Array, index_bits: int, keys: Array) -> None:
    """32-bit keys, which sort twice as fast as 64. Each value is rounded to a grid."""
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else x.shape[1]
        values, out = x[row], keys[own]
        least, most = _extremes(values[: max(n, 1)])
        origin, factor = least / 2, np.int32(1 << index_bits)
        scale = ((1 << 31 - index_bits) - 2) / max(most / 2 - origin, 1e-290)
        for item in range(n):
            level = np.int32((values[item] * 0.5 - origin) * scale)
            out[item] = np.int32(level * factor) | np.int32(item)
        for beyond in range(uint64(n), uint64(len(out))):
            out[beyond] = 0x7FFFFFFF


@kernel
def _gather_and_mend(
    x: Array, lengths: Array, rows: Array, index_bits: int, keys: Array, slots: Array,
    ascending: Array,
) -> bool:  # fmt: skip
    """Read the order, and mend by insertion what rounding left unsorted.

    Returns False if that is too much work, as it is when an outlier stretches the grid.
    """
    index_mask, one = uint64((1 << index_bits) - 1), uint64(1)
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else x.shape[1]
        values, sorted_keys, order, out = x[row], keys[own], slots[row], ascending[own]
        moves_left, greatest = 2 * n, -math.inf
        for at in range(uint64(n)):
            item = uint64(sorted_keys[at]) & index_mask
            value, place = np.float64(values[item]), uint64(at)
            if value < greatest:
                while place and out[place - one] > value:
                    out[place], order[place] = out[place - one], order[place - one]
                    place -= one
                    moves_left -= 1
                if moves_left < 0:
                    return False
            else:
                greatest = value
            out[place], order[place] = value, item + item
    return True


@kernel
def _pack(bits: Array, lengths: Array, rows: Array, keys: Array) -> None:
    """64-bit keys that sort as (value, index) does, from the bits of float32 values."""
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else bits.shape[1]
        for item in range(n):
            size = np.int64(bits[row, item] & 0x7FFFFFFF)
            keys[own, item] = ((-size if bits[row, item] < 0 else size) << 32) | item
        for item in range(n, bits.shape[1]):
            keys[own, item] = 0x7FFFFFFF << 32 | item


@kernel
def _gather(
    x: Array, lengths: Array, rows: Array, keys: Array, slots: Array, ascending: Array
) -> None:
    """Read the order from the low halves of `keys`, whose memory `ascending` may take over."""
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else x.shape[1]
        for at in range(n):
            slots[row, at] = 2 * np.uint32(keys[own, at])
        for at in range(n):
            ascending[own, at] = x[row, np.uint32(slots[row, at]) >> 1]


@partial(kernel, fastmath={"contract"})
def decays(ascending: Array, lengths: Array, rows: Array, scale: float, out: Array) -> None:
    """Write exp(-gap / scale) for the gap below each sorted item; 0 for the first."""
    sharpness = min(1 / scale, 1e308)
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else ascending.shape[1]
        low, high, target = ascending[own], ascending[own, 1:], out[own, 1:]
        out[own, 0] = 0.0
        for at in range(n - 1):
            target[at] = decay((high[at] - low[at]) * sharpness)
