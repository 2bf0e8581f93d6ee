"""The projection of sortcore.isotonic and its gradient on a CPU, each in one pass over a list.

A block is held as its last position, where z and w are largest, and two sums taken relative to
that position, so that nothing cancels or overflows however small the strength is. With
dz = (z - z[last]) / strength and dw = w - w[last], the block's level is

    z[last] / strength - w[last] + numerator / denominator         L2: Σ (dz - dw) and the size
    z[last] / strength - w[last] + log(numerator / denominator)    entropic: Σ exp(dz) and Σ exp(dw)

All arithmetic is in float64.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortcore.isotonic import Projection
from sortcore.kernels.cpu import kernel, run_in_threads

Array = NDArray[Any]

_FORWARD_NANOSECONDS = 10
_BACKWARD_NANOSECONDS = 2
_INDEX_BITS = 32
_INDEX_MASK = 2**_INDEX_BITS - 1


def project(x: Tensor, grid: Tensor, projection: Projection) -> tuple[Tensor, Tensor, Tensor]:
    """The projection of x, (batch, n), with its ascending order and the ends of its blocks."""
    lists = x.detach().contiguous().numpy()
    result = torch.empty(lists.shape, dtype=x.dtype, device="cpu")
    order = torch.empty_like(result, dtype=torch.int64)
    ends = torch.empty_like(result, dtype=torch.bool)
    arrays = (lists, order.numpy(), ends.numpy(), result.numpy())
    pool = _pool_entropic if projection.entropic else _pool_l2
    work = lists.shape[1] * _FORWARD_NANOSECONDS
    run_in_threads(_sort_and_pool, len(lists), work, pool, arrays, grid.numpy(), projection)
    return result, order, ends


def gradient(
    grad: Tensor, x: Tensor, grid: Tensor, order: Tensor, ends: Tensor, projection: Projection
) -> Tensor:
    """The gradient at x, given `grad` at the result of `project`."""
    result = torch.empty_like(order, dtype=x.dtype)
    arrays = [grad.detach().contiguous().numpy(), order.numpy(), ends.numpy(), result.numpy()]
    if projection.entropic:
        arrays += [x.detach().contiguous().numpy(), grid.numpy()]
    run_in_threads(
        _gradient_entropic if projection.entropic else _gradient_l2,
        x.shape[0],
        x.shape[1] * _BACKWARD_NANOSECONDS,
        *arrays,
        projection.strength,
        projection.sorts,
    )
    return result


def _sort_and_pool(
    start: int,
    stop: int,
    pool: Callable[..., None],
    arrays: tuple[Array, ...],
    grid: Array,
    projection: Projection,
) -> None:
    x, order, ends, result = (array[start:stop] for array in arrays)
    if x.dtype == np.float32 and x.shape[1] <= _INDEX_MASK:
        # NumPy sorts plain integers with SIMD, several times as fast as any stable argsort.
        _pack_keys(x.view(np.int32), order)
        order.sort()
        order &= _INDEX_MASK
    else:
        order[:] = x.argsort(kind="stable")
    pool(x, order, ends, result, grid, projection.strength, projection.sorts)


@kernel
def _pack_keys(bits: Array, keys: Array) -> None:
    """Integers that sort as (value, index) does, from the bits of float32 values."""
    for row in range(bits.shape[0]):
        for item in range(bits.shape[1]):
            size = np.int64(bits[row, item] & 0x7FFFFFFF)
            keys[row, item] = ((-size if bits[row, item] < 0 else size) << _INDEX_BITS) | item


@kernel
def _pool_l2(
    x: Array, order: Array, ends: Array, result: Array, grid: Array, strength: float, sorts: bool
) -> None:
    n = x.shape[1]
    ascending, numerators, denominators = np.empty(n), np.empty(n), np.empty(n)
    lasts = np.empty(n, np.int64)
    z, w = (grid, ascending) if sorts else (ascending, grid)
    sharpness = 1 / strength
    for row in range(x.shape[0]):
        for at in range(n):
            ascending[at] = x[row, order[row, at]]
        blocks = 0
        for at in range(n):
            numerator, denominator = 0.0, 1.0
            while blocks > 0:
                low = blocks - 1
                gap = (z[at] - z[lasts[low]]) * sharpness - (w[at] - w[lasts[low]])
                rise = (gap * denominator + numerator) * denominators[low]
                if not rise < numerators[low] * denominator:
                    break
                numerator += numerators[low] - gap * denominators[low]
                denominator += denominators[low]
                blocks = low
            lasts[blocks], numerators[blocks], denominators[blocks] = at, numerator, denominator
            blocks += 1
        first = 0
        for block in range(blocks):
            last = lasts[block]
            level = numerators[block] / denominators[block]
            for at in range(first, last + 1):
                value = ((z[at] - z[last]) * sharpness - level) + w[last]
                result[row, at if sorts else order[row, at]] = value
                ends[row, at] = at == last
            first = last + 1


@kernel
def _pool_entropic(
    x: Array, order: Array, ends: Array, result: Array, grid: Array, strength: float, sorts: bool
) -> None:
    n = x.shape[1]
    ascending, numerators, denominators = np.empty(n), np.empty(n), np.empty(n)
    lasts = np.empty(n, np.int64)
    z, w = (grid, ascending) if sorts else (ascending, grid)
    for row in range(x.shape[0]):
        for at in range(n):
            ascending[at] = x[row, order[row, at]]
        blocks = 0
        for at in range(n):
            numerator, denominator = 1.0, 1.0
            while blocks > 0:
                low = blocks - 1
                z_gap, w_gap = (z[at] - z[lasts[low]]) / strength, w[at] - w[lasts[low]]
                rise = math.exp(z_gap - w_gap) * numerator * denominators[low]
                if not rise < numerators[low] * denominator:
                    break
                numerator += numerators[low] * math.exp(-z_gap)
                denominator += denominators[low] * math.exp(-w_gap)
                blocks = low
            lasts[blocks], numerators[blocks], denominators[blocks] = at, numerator, denominator
            blocks += 1
        first = 0
        for block in range(blocks):
            last = lasts[block]
            level = math.log(numerators[block] / denominators[block])
            for at in range(first, last + 1):
                value = ((z[at] - z[last]) / strength - level) + w[last]
                if sorts:
                    result[row, at] = value
                else:
                    result[row, order[row, at]] = math.exp(value)
                ends[row, at] = at == last
            first = last + 1


@kernel
def _gradient_l2(
    start: int,
    stop: int,
    grad: Array,
    order: Array,
    ends: Array,
    result: Array,
    strength: float,
    sorts: bool,
) -> None:
    """A block's mean goes to w, and what is left of `grad` goes to z."""
    sharpness = 1 / strength
    for row in range(start, stop):
        first, total = 0, 0.0
        for last in range(grad.shape[1]):
            total += grad[row, last if sorts else order[row, last]]
            if ends[row, last]:
                mean = total / (last + 1 - first)
                for at in range(first, last + 1):
                    item = order[row, at]
                    result[row, item] = mean if sorts else (grad[row, item] - mean) * sharpness
                first, total = last + 1, 0.0


@kernel
def _gradient_entropic(
    start: int,
    stop: int,
    grad: Array,
    order: Array,
    ends: Array,
    result: Array,
    x: Array,
    grid: Array,
    strength: float,
    sorts: bool,
) -> None:
    """As for L2, with the softmax of a block's values in place of equal shares."""
    n = x.shape[1]
    shares = np.empty(n)
    scale = 1.0 if sorts else strength
    for row in range(start, stop):
        first = 0
        for last in range(n):
            if not ends[row, last]:
                continue
            top = np.float64(x[row, order[row, last]])
            all_shares, total, mass = 0.0, 0.0, 0.0
            for at in range(first, last + 1):
                item = order[row, at]
                shares[at] = math.exp((x[row, item] - top) / scale)
                all_shares += shares[at]
                total += grad[row, at] if sorts else grad[row, item] * shares[at]
                mass += 0.0 if sorts else math.exp(grid[at])
            mean = total / all_shares
            for at in range(first, last + 1):
                item = order[row, at]
                if sorts:
                    result[row, item] = shares[at] * mean
                else:
                    rank = mass * shares[at] / all_shares
                    result[row, item] = rank * (grad[row, item] - mean) / strength
            first = last + 1
