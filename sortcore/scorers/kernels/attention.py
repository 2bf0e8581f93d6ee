"""Attention with dropout for long sequences and small heads, on a CPU.

With heads of two numbers, the matrix products do almost no arithmetic for each weight that they
write. The kernels store no weights: they hold one key's at a time, and the backward pass computes
them again. Each tensor is (heads of all sequences, head size, n).
"""

import math
from collections.abc import Iterable
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sortcore._runtime.bridge import replayed_gradients
from sortcore._runtime.cpu import Array, array_of, kernel, run_in_threads, shaped_kernel
from sortcore.scorers.kernels.dropout import Mask, is_dropped, thinned

_SHORTEST, _LARGEST_HEAD = 64, 8  # outside these, too little is gained to pay for compiling
_LANES = 16
_NANOSECONDS_A_WEIGHT = 0.5

_single = np.float32
_LN2 = math.log(2)


@partial(kernel, fastmath={"contract"})
def _exp(x: Any) -> Any:
    """exp(x) to 4e-7, for x ≤ 0 and floored at -60. The C library would keep a loop scalar."""
    x = _single(-60) if x < _single(-60) else x
    shift = _single(1.5 * 2**23 + 127)  # leaves the rounded exponent of 2 in the lowest bits
    shifted = _single(x * _single(1 / _LN2) + shift)
    rest = x - (shifted - shift) * _single(_LN2)
    total = (rest * _single(1 / 720) + _single(1 / 120)) * rest + _single(1 / 24)
    total = ((total * rest + _single(1 / 6)) * rest + _single(1 / 2)) * rest + _single(1)
    total = total * rest + _single(1)
    return total * np.uint32(shifted.view(np.uint32) << 23).view(np.float32)


@cache
def _kernels(size: int, width: int) -> tuple[Any, Any]:
    """``width`` is n, rounded up to whole vectors. Each lane holds a query.

    The scratch is one array, so that the compiler can see that its parts do not overlap.
    """
    from numba.np.unsafe.ndarray import to_fixed_tuple  # whose numbers stay in registers

    block = size * width
    # Where its parts start: three of (size, width), then four of (width,).
    query, total, given = (part * block for part in range(3))
    top, norm, logit_grads, kept, length = (3 * block + part * width for part in range(5))

    @shaped_kernel
    def put(scratch: Array, first: int, rows: Array) -> None:
        for d in range(size):
            part = scratch[first + d * width :]
            for i in range(rows.shape[1]):
                part[i] = rows[d, i]

    @partial(shaped_kernel, fastmath={"contract"})
    def dot(scratch: Array, rows: int, i: int, column: tuple[Any, ...]) -> Any:
        product = scratch[rows + i] * column[0]
        for d in range(1, size):
            product += scratch[rows + d * width + i] * column[d]
        return product

    @partial(shaped_kernel, fastmath={"contract"})
    def add_to_total(scratch: Array, i: int, factor: Any, column: tuple[Any, ...]) -> None:
        for d in range(size):
            scratch[total + d * width + i] += factor * column[d]

    @partial(shaped_kernel, fastmath={"contract", "reassoc"})
    def over_queries(scratch: Array, left: int, right: int) -> Any:
        product = _single(0)
        for i in range(width):
            product += scratch[np.uint64(left + i)] * scratch[np.uint64(right + i)]
        return product

    @partial(shaped_kernel, fastmath={"contract"})
    def forward(
        start: int, stop: int, inputs: Array, mask: Mask, mixed: Array, softmax: Array
    ) -> None:
        n, (first, second, below) = inputs.shape[3], mask
        scratch = np.zeros(length, np.float32)
        for head in range(start, stop):
            keys, values = inputs[1, head], inputs[2, head]
            put(scratch, query, inputs[0, head])
            scratch[total:given] = 0
            scratch[top:norm] = -np.inf
            scratch[norm:logit_grads] = 0
            for j in range(n):
                key = to_fixed_tuple(keys[:, j], size)
                for i in range(width):
                    logit, most = dot(scratch, query, i, key), scratch[top + i]
                    scratch[top + i] = logit if logit > most else most
            for j in range(n):
                key, value = to_fixed_tuple(keys[:, j], size), to_fixed_tuple(values[:, j], size)
                row = np.uint32(first + (head * n + j) * n)
                for i in range(width):
                    weight = _exp(dot(scratch, query, i, key) - scratch[top + i])
                    scratch[norm + i] += weight
                    weight = _single(0) if is_dropped(i, row, second, below) else weight
                    add_to_total(scratch, i, weight, value)
            for i in range(n):
                softmax[head, 0, i], softmax[head, 1, i] = scratch[top + i], scratch[norm + i]
            for d in range(size):
                for i in range(n):
                    mixed[head, d, i] = scratch[total + d * width + i] / scratch[norm + i]

    @partial(shaped_kernel, fastmath={"contract"})
    def backward(
        start: int, stop: int, inputs: Array, mask: Mask, grad: Array, rows: Array, grads: Array
    ) -> None:
        """``grad`` is divided by the norms. ``rows`` has each query's top, and ``grad`` · mixed."""
        n, (first, second, below) = inputs.shape[3], mask
        scratch = np.zeros(length, np.float32)
        for head in range(start, stop):
            keys, values = inputs[1, head], inputs[2, head]
            put(scratch, query, inputs[0, head])
            put(scratch, given, grad[head])
            scratch[total:given] = 0
            for i in range(n):
                scratch[top + i], scratch[norm + i] = rows[head, 0, i], rows[head, 1, i]
            for j in range(n):
                key, value = to_fixed_tuple(keys[:, j], size), to_fixed_tuple(values[:, j], size)
                row = np.uint32(first + (head * n + j) * n)
                for i in range(width):
                    weight = _exp(dot(scratch, query, i, key) - scratch[top + i])
                    thin = _single(0) if is_dropped(i, row, second, below) else weight
                    slope = thin * dot(scratch, given, i, value) - weight * scratch[norm + i]
                    scratch[kept + i], scratch[logit_grads + i] = thin, slope
                    add_to_total(scratch, i, slope, key)
                for d in range(size):
                    grads[1, head, d, j] = over_queries(scratch, logit_grads, query + d * width)
                    grads[2, head, d, j] = over_queries(scratch, kept, given + d * width)
            for d in range(size):
                for i in range(n):
                    grads[0, head, d, i] = scratch[total + d * width + i]

    return forward, backward


def _run(direction: int, inputs: Tensor, mask: Mask, *tensors: Tensor) -> None:
    _, heads, size, n = inputs.shape
    work = _kernels(size, -(-n // _LANES) * _LANES)[direction]
    each = n * n * _NANOSECONDS_A_WEIGHT
    run_in_threads(work, heads, each, array_of(inputs), mask, *map(array_of, tensors))


def _plain(inputs: Iterable[Tensor], mask: Mask) -> Tensor:
    queries, keys, values = inputs
    return values @ thinned((keys.mT @ queries).softmax(dim=1), mask)


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, mask: Mask) -> Tensor:
        _, heads, size, n = inputs.shape
        mixed, softmax = inputs.new_empty(heads, size, n), inputs.new_empty(heads, 2, n)
        _run(0, inputs, mask, mixed, softmax)
        ctx.mask = mask
        ctx.save_for_backward(inputs, mixed, softmax)
        return mixed

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        inputs, mixed, softmax = ctx.saved_tensors
        if torch.is_grad_enabled():
            return *replayed_gradients(partial(_plain, mask=ctx.mask), [inputs], grad), None
        grad = grad / softmax[:, 1:]
        rows = torch.stack([softmax[:, 0], (grad * mixed).sum(dim=1)], dim=1)
        grads = inputs.new_empty(inputs.shape)
        _run(1, inputs, ctx.mask, grad, rows, grads)
        return grads, None


def attend(queries: Tensor, keys: Tensor, values: Tensor, mask: Mask) -> Tensor:
    """The values, mixed by the softmax over the keys after dropout. Nothing is rescaled."""
    _, size, n = queries.shape
    if queries.dtype != torch.float32 or n < _SHORTEST or size > _LARGEST_HEAD:
        return _plain((queries, keys, values), mask)
    mixed: Tensor = _Attention.apply(torch.stack([queries, keys, values]), mask)
    return mixed
