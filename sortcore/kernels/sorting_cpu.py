"""The first step of FastSort and LapSum on a CPU: a stable sort of each row.

Row ``r`` of an array holds a list in its first ``lengths[r]`` columns, or in all of them if
``lengths`` is ``FULL``. The order goes into ``slots``: twice the index of each position's item,
which leaves a bit for the caller.
"""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import uint64

from sortcore.kernels.cpu import Array, kernel

FULL = np.empty(0, np.int64)

_LANES = 8
_LONGEST_IN_LANES = 8192  # Longer lists leave the cache, and NumPy's sort takes over.
_INDEX_BITS = _LONGEST_IN_LANES - 1
# Lists are taken a few at a time, so that their working copy stays in the cache.
_ITEMS_AT_ONCE = 2**14


def chunks(rows: Array, n: int) -> Iterator[Array]:
    """``rows`` in the portions in which to sort them."""
    step = _LANES * max(_ITEMS_AT_ONCE // (_LANES * n), 1) if n <= _LONGEST_IN_LANES else 1
    return (rows[first : first + step] for first in range(0, len(rows), step))


def sort(x: Array, lengths: Array, rows: Array, slots: Array) -> Array:
    """The finite lists ``x[rows]`` in stable ascending order, in float64."""
    n = x.shape[1]
    if x.itemsize == 8:
        lists = x[rows]
        if len(lengths):
            lists[np.arange(n) >= lengths[rows, None]] = np.inf
        keys = lists.argsort(kind="stable")
    elif n <= _LONGEST_IN_LANES and len(rows) >= _LANES // 2:
        steps = _network(max(n - 1, 3).bit_length())
        in_order: Array = _sort_in_lanes(x, lengths, rows, slots, steps)
        return in_order
    else:
        # NumPy sorts plain integers with SIMD, several times as fast as any stable argsort.
        keys = np.empty((len(rows), n), np.int64)
        _pack(x.view(np.int32), lengths, rows, keys)
        keys.sort()
    ascending = keys.view(np.float64)
    _gather(x, lengths, rows, keys, slots, ascending)
    return ascending


@kernel
def _pack(bits: Array, lengths: Array, rows: Array, keys: Array) -> None:
    """Integers that sort as (value, index) does, from the bits of float32 values."""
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
    """Read the order from the low halves of `keys`, whose memory `ascending` then takes over."""
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else x.shape[1]
        for at in range(n):
            slots[row, at] = 2 * np.uint32(keys[own, at])
        for at in range(n):
            ascending[own, at] = x[row, np.uint32(slots[row, at]) >> 1]


# Short lists: a bitonic network, with one list in each lane of a SIMD vector.


@cache
def _network(bits: int) -> Array:
    """Steps (a, b, c, d) that sort ``2 ** bits`` wires, each two layers deep on four of them.

    A step compares a with c and b with d, then the two lesser values and the two greater ones.
    Every comparator points the same way, so a shorter list may leave out its missing wires. The
    steps go depth first, which keeps the wires that they touch in the cache.
    """
    neighbours = np.array([[0, 1, 2, 3]])

    def merge(size: int, mirrored: bool) -> Array:
        quarter = size // 4
        a = np.arange(quarter)
        c, d = (size - 1 - a, 3 * quarter - 1 - a) if mirrored else (a + size // 2, a + 3 * quarter)
        steps = [np.stack([a, a + quarter, c, d], axis=1)]
        if quarter == 2:  # One layer is left. Repeating the one before it changes nothing.
            steps += [neighbours, neighbours + 4]
        elif quarter > 2:
            inner = merge(quarter, mirrored=False)
            steps += [inner + part * quarter for part in range(4)]
        return np.concatenate(steps)

    steps = np.concatenate([neighbours, merge(4, mirrored=True)])
    for size in (2**power for power in range(3, bits + 1)):
        steps = np.concatenate([steps, steps + size // 2, merge(size, mirrored=True)])
    return steps.astype(np.uint16)


@intrinsic
def _step(typing_context: Any, address: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """One step of the network, on the vectors that start at ``address``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def ordered(left: Any, right: Any) -> tuple[Any, Any]:
            # Two comparisons, so that each becomes one min or max instruction.
            least = builder.select(builder.fcmp_ordered("<", left, right), left, right)
            return least, builder.select(builder.fcmp_ordered(">", left, right), left, right)

        start = builder.inttoptr(values[0], ir.VectorType(ir.DoubleType(), _LANES).as_pointer())
        a, b, c, d = values[1:]
        found = [builder.load(builder.gep(start, [wire]), align=8) for wire in (a, b, c, d)]
        lesser, greater = zip(ordered(*found[::2]), ordered(*found[1::2]), strict=True)
        mirrored = builder.icmp_unsigned("<", d, c)
        targets = (a, b, builder.select(mirrored, d, c), builder.select(mirrored, c, d))
        for wire, vector in zip(targets, (*ordered(*lesser), *ordered(*greater)), strict=True):
            builder.store(vector, builder.gep(start, [wire]), align=8)
        return context.get_dummy_value()

    return types.void(*[types.uint64] * 5), emit


@kernel
def _sort_in_lanes(x: Array, lengths: Array, rows: Array, slots: Array, steps: Array) -> Array:
    """A float32 widened to float64 has spare bits, which carry its index through the network."""
    ascending = np.empty((len(rows), x.shape[1]))
    memory = np.empty((x.shape[1] + 2) * _LANES)
    skipped = np.int64(-memory.ctypes.data % uint64(64)) // 8  # to the start of a cache line
    wires = memory[skipped:].view(np.int64)
    address, infinity = uint64(wires.ctypes.data), np.float64(np.inf).view(np.int64)
    for first in range(0, len(rows), _LANES):
        lanes, longest = min(_LANES, len(rows) - first), 0
        for lane in range(lanes):
            longest = max(longest, lengths[rows[first + lane]] if len(lengths) else x.shape[1])
        for lane in range(_LANES):
            row = rows[first + min(lane, lanes - 1)]
            n, values = lengths[row] if len(lengths) else x.shape[1], x[row]
            for item in range(n):
                # The tiny term makes both zeros one normal number, and changes no other value.
                bits = np.float64(np.float64(values[item]) + 1e-100).view(np.int64) & ~_INDEX_BITS
                wires[uint64(item * _LANES + lane)] = bits | (item ^ (bits >> 63 & _INDEX_BITS))
            for item in range(n, longest + 1):
                wires[uint64(item * _LANES + lane)] = infinity
        missing = uint64(longest)  # Its infinities stand for every missing wire.
        for step in range(len(steps)):
            if steps[step, 1] < missing:
                c, d = min(uint64(steps[step, 2]), missing), min(uint64(steps[step, 3]), missing)
                _step(address, uint64(steps[step, 0]), uint64(steps[step, 1]), c, d)
        for lane in range(lanes):
            row = rows[first + lane]
            out, own = ascending[first + lane], slots[row]
            for at in range(lengths[row] if len(lengths) else x.shape[1]):
                bits = wires[uint64(at * _LANES + lane)]
                own[at] = 2 * ((bits ^ bits >> 63) & _INDEX_BITS)
                out[at] = np.float32(np.int64(bits & ~_INDEX_BITS).view(np.float64))
    return ascending


# Both sorters go on to take the exponential of each gap.

_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ROUNDER = (
    1.5 * 2.0**52 + 1023
)  # Adding it leaves a whole number's biased exponent in the low bits.


def _decays(ascending: Array, lengths: Array, rows: Array, scale: float, out: Array) -> None:
    """Write exp(-gap / scale) for the gap below each sorted item; 0 for the first.

    The exponential is spelled out, since a call to the C library's would not vectorise.
    """
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else ascending.shape[1]
        low, high, target = ascending[own], ascending[own, 1:], out[own, 1:]
        out[own, 0] = 0.0
        for at in range(n - 1):
            power = (low[at] - high[at]) / scale
            shifted = max(power, -708.0) * (1 / math.log(2)) + _ROUNDER
            whole = shifted - _ROUNDER
            rest = max(power, -708.0) - whole * 0.693359375 + whole * 2.1219444005469057e-4
            total = 0.0
            for coefficient in _SERIES:
                total = total * rest + coefficient
            total *= np.int64(np.float64(shifted).view(np.int64) << 52).view(np.float64)
            target[at] = total if power > -708.0 else 0.0


decays = kernel(_decays, fastmath={"contract"})
