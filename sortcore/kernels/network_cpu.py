"""Lays out tensors and scratch memory for the networks' CPU kernels."""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sortcore.kernels import network_numba as compiled
from sortcore.kernels.cpu import run_in_threads
from sortcore.kernels.network_numba import VECTOR_BYTES, Array
from sortcore.memory import require_room
from sortcore.plain_network import NetworkCall, position_weights
from sortcore.wiring import NETWORKS

# Rough costs for one vector of lists, which decide whether threads are worth waking.
_COMPARE_NANOSECONDS = 5.0
_MIX_NANOSECONDS = 1.5
# Recomputing a state is cheaper than fetching it from beyond the second-level cache.
_STATE_BYTES = 2**20


@lru_cache(maxsize=256)
def _wiring(network: str, n: int) -> tuple[compiled.Wiring, int]:
    """The wiring as the kernels read it, and its number of comparators."""
    cycle, depth = NETWORKS[network](n)
    edges = np.cumsum([0, *map(len, cycle)])
    rounds, rest = divmod(depth, len(cycle))
    pairs = np.concatenate(cycle).astype(np.int32)
    return (pairs, edges, depth), int(rounds * edges[-1] + edges[rest])


def _array(x: Tensor) -> Array:
    return np.ascontiguousarray(x.numpy(force=True))


def _scratch(like: Array, rows: int, columns: int) -> Array:
    """Uninitialised vectors. PyTorch starts them on a cache line, which NumPy does not."""
    # An odd width keeps the rows from competing for the same cache sets.
    memory = torch.empty(rows, columns | 1, VECTOR_BYTES, dtype=torch.uint8, device="cpu")
    return memory.numpy().view(like.dtype)


def _run(work: Callable[[int, int], None], lists: Array, nanoseconds: float) -> None:
    run_in_threads(work, math.ceil(len(lists) * lists.itemsize / VECTOR_BYTES), nanoseconds)


def _settings(call: NetworkCall) -> tuple[int, float, bool]:
    return compiled.SIGMOID_CODES[call.sigmoid], call.steepness, call.exact


def _sort(x: Tensor, call: NetworkCall) -> Tensor:
    lists, out = _array(x), x.new_empty(x.shape)
    wiring, comparators = _wiring(call.network, x.shape[1])
    arguments = (lists, out.numpy(), wiring, *_settings(call))

    def work(start: int, stop: int) -> None:
        compiled.sort(start, stop, _scratch(lists, 1, lists.shape[1]), *arguments)

    _run(work, lists, comparators * _COMPARE_NANOSECONDS)
    return out


@lru_cache(maxsize=256)
def _stack_plan(depth: int, n: int) -> tuple[int, int]:
    """The radix with the least recomputing whose stack fits, and the states on that stack."""
    levels = 1
    while True:
        radix = max(2, math.ceil(depth ** (1 / levels) + 1e-9))
        states = (radix - 1) * levels + 2
        if radix <= 6 or states * 2 * n * VECTOR_BYTES <= _STATE_BYTES:
            return radix, states
        levels += 1


def _sweep(x: Tensor, grad: Tensor | None, call: NetworkCall) -> Tensor:
    n = x.shape[1]
    lists, out = _array(x), x.new_empty(x.shape)
    wiring, comparators = _wiring(call.network, n)
    radix, states = _stack_plan(wiring[2], n)
    zeros = np.zeros((1, n), lists.dtype)
    incoming = zeros if grad is None else _array(grad)
    if call.output == "sort":
        vectors = (incoming, zeros, zeros)
    else:
        vectors = (zeros, incoming, position_weights(call, x).numpy()[None])
    arguments = (radix, lists, *vectors, out.numpy(), grad is not None, wiring, *_settings(call))

    def work(start: int, stop: int) -> None:
        stack = _scratch(lists, 2 * states, n), np.empty(states, np.int64)
        compiled.sweep(start, stop, *stack, *arguments)

    _run(work, lists, 3 * comparators * _COMPARE_NANOSECONDS)
    return out


class MatrixPasses:
    """A batch's permutation matrices and their gradient. The passes share one set-up."""

    def __init__(self, x: Tensor, call: NetworkCall) -> None:
        batch, n = x.shape
        self._lists, self._call = _array(x), call
        (cycle, _, _), comparators = _wiring(call.network, n)
        self._lanes = VECTOR_BYTES // self._lists.itemsize
        tapes = min(math.ceil(batch / self._lanes), torch.get_num_threads())
        require_room(x, tapes * compiled.BACKWARD_TAPE_ROWS * comparators * VECTOR_BYTES)
        cycles = cycle[None].repeat(math.ceil(comparators / len(cycle)), 0)
        self._pairs = cycles.reshape(-1, 2)[:comparators]

    def forward(self, *, exact: bool, out: Array | None = None) -> Array:
        lists = self._lists
        out = np.empty((*lists.shape, lists.shape[1]), lists.dtype) if out is None else out
        self._pass(compiled.permutation, compiled.FORWARD_TAPE_ROWS, [out], exact)
        return out

    def backward(self, grad: Array, *, exact: bool, out: Array | None = None) -> Array:
        out = np.empty_like(self._lists) if out is None else out
        self._pass(compiled.permutation_gradient, compiled.BACKWARD_TAPE_ROWS, [grad, out], exact)
        return out

    def _pass(
        self, kernel: Callable[..., None], tape_rows: int, arrays: list[Array], exact: bool
    ) -> None:
        lists, pairs = self._lists, self._pairs
        batch, n = lists.shape
        settings = (*_settings(self._call)[:2], exact)
        arguments: tuple[Any, ...] = (
            max(1, self._lanes // batch),
            lists,
            *arrays,
            pairs,
            *settings,
        )

        def work(start: int, stop: int) -> None:
            tape = _scratch(lists, tape_rows, len(pairs))
            kernel(start, stop, _scratch(lists, 1 + compiled.TILE, n), tape, *arguments)

        _run(work, lists, len(arrays) * n * len(pairs) * _MIX_NANOSECONDS)


def forward(x: Tensor, call: NetworkCall) -> Tensor:
    """The result of ``plain_network(x, call)``."""
    if call.output == "sort":
        return _sort(x, call)
    if call.output != "permutation":
        return _sweep(x, None, call)
    out = x.new_empty(*x.shape, x.shape[1])
    MatrixPasses(x, call).forward(exact=call.exact, out=out.numpy())
    return out


def backward(x: Tensor, grad: Tensor, call: NetworkCall) -> Tensor:
    """The gradient of ``(plain_network(x, call) * grad).sum()`` with respect to ``x``."""
    if call.output != "permutation":
        return _sweep(x, grad, call)
    out = x.new_empty(x.shape)
    MatrixPasses(x, call).backward(_array(grad), exact=call.exact, out=out.numpy())
    return out
