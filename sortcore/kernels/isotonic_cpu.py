"""Runs the projection of sortcore.isotonic on a CPU: a sort, then an O(n) kernel in float64.

All that the gradient needs is one int32 slot for each sorted position: twice the index of its
item, plus 1 if a block ends there.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortcore.isotonic import Projection
from sortcore.kernels import isotonic_entropic, isotonic_l2
from sortcore.kernels.cpu import kernel, run_in_threads

Array = NDArray[Any]

_FORWARD_NANOSECONDS = 6
_BACKWARD_NANOSECONDS = 2
# Lists are taken a few at a time, so that their working copy stays in the cache.
_ITEMS_AT_ONCE = 2**14


def project(x: Tensor, projection: Projection) -> tuple[Tensor, Tensor]:
    """The projection of x, (batch, n), and its slots."""
    x = x.contiguous()
    result, slots = torch.empty_like(x), torch.empty_like(x, dtype=torch.int32)
    batch, n = x.shape
    arrays = (x.numpy(force=True), slots.numpy(), result.numpy())
    run_in_threads(_project_rows, batch, n * _FORWARD_NANOSECONDS, *arrays, projection)
    return result, slots


def gradient(grad: Tensor, x: Tensor, slots: Tensor, projection: Projection) -> Tensor:
    """The gradient at x, given `grad` at the result of `project`."""
    grad = grad.contiguous()
    result = torch.empty_like(grad)
    arrays = [grad.numpy(force=True), slots.numpy(), result.numpy()]
    if projection.entropic:
        arrays.append(x.contiguous().numpy(force=True))
    compiled = isotonic_entropic.gradient if projection.entropic else isotonic_l2.gradient
    batch, n = grad.shape
    work = n * _BACKWARD_NANOSECONDS
    run_in_threads(compiled, batch, work, *arrays, projection.strength, projection.sorts)
    return result


def unpack(slots: Tensor) -> tuple[Tensor, Tensor]:
    """The ascending order and the ends of the blocks. A lone L2 block may be left unsorted."""
    return (slots >> 1).long(), (slots & 1).bool()


def _project_rows(
    start: int, stop: int, x: Array, slots: Array, result: Array, projection: Projection
) -> None:
    strength, entropic, sorts, k = projection
    if entropic or sorts or k:
        pending = np.arange(start, stop)
    else:
        pending = isotonic_l2.rank_without_sorting(start, stop, x, slots, result, strength)
    step = max(_ITEMS_AT_ONCE // x.shape[1], 1)
    for first in range(0, len(pending), step):
        rows = pending[first : first + step]
        ascending = _sort(x, rows, slots)
        if entropic:
            compiled = isotonic_entropic.sort if sorts else isotonic_entropic.rank
            compiled(ascending, rows, slots, result, strength)
        else:
            isotonic_l2.project(ascending, rows, slots, result, strength, sorts, k)


def _sort(x: Array, rows: Array, slots: Array) -> Array:
    """x[rows] in stable ascending order, in float64. The order goes into slots[rows]."""
    if x.itemsize == 8:
        keys = x[rows].argsort(kind="stable")
    else:
        # NumPy sorts plain integers with SIMD, several times as fast as any stable argsort.
        keys = np.empty((len(rows), x.shape[1]), np.int64)
        _pack(x.view(np.int32), rows, keys)
        keys.sort()
    ascending = keys.view(np.float64)
    _gather(x, rows, keys, slots, ascending)
    return ascending


@kernel
def _pack(bits: Array, rows: Array, keys: Array) -> None:
    """Integers that sort as (value, index) does, from the bits of float32 values."""
    for own, row in enumerate(rows):
        for item in range(bits.shape[1]):
            size = np.int64(bits[row, item] & 0x7FFFFFFF)
            keys[own, item] = ((-size if bits[row, item] < 0 else size) << 32) | item


@kernel
def _gather(x: Array, rows: Array, keys: Array, slots: Array, ascending: Array) -> None:
    """Read the order from the low halves of `keys`, whose memory `ascending` then takes over."""
    for own, row in enumerate(rows):
        for at in range(x.shape[1]):
            slots[row, at] = 2 * np.uint32(keys[own, at])
        for at in range(x.shape[1]):
            ascending[own, at] = x[row, np.uint32(slots[row, at]) >> 1]
