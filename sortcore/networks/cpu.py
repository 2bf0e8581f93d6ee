"""Lays out tensors for the networks' CPU kernels."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sortcore._runtime.cpu import Array, all_finite, array_of, run_in_threads
from sortcore._runtime.memory import require_room
from sortcore.networks import numba_kernels as compiled
from sortcore.networks.definition import NetworkCall
from sortcore.networks.numba_kernels import VECTOR_BYTES
from sortcore.networks.wiring import NETWORKS

__all__ = ["MatrixPasses", "all_finite", "array_of", "backward", "forward"]

# Rough costs for one vector of lists, which decide whether threads are worth waking.
_COMPARE_NANOSECONDS = 5.0
_MIX_NANOSECONDS = 1.5
# Recomputing a state is cheaper than fetching it from beyond the second-level cache.
_STATE_BYTES = 2**20
# Up to this length the list of all comparators is small enough to keep, and its tape always fits.
_SHORT = 64


@lru_cache(maxsize=256)
def _wiring(network: str, n: int) -> tuple[compiled.Wiring, int]:
    """The wiring as the kernels read it, and its number of comparators."""
    cycle, depth = NETWORKS[network](n)
    edges = np.cumsum([0, *map(len, cycle)])
    rounds, rest = divmod(depth, len(cycle))
    pairs = np.concatenate(cycle).astype(np.int32)
    return (pairs, edges, depth), int(rounds * edges[-1] + edges[rest])


def _groups(lists: Array) -> int:
    """How many vectors of lists there are."""
    return -(-len(lists) * lists.itemsize // VECTOR_BYTES)


def _settings(call: NetworkCall) -> tuple[int, float, bool]:
    return compiled.SIGMOID_CODES[call.sigmoid], call.steepness, call.exact


def _sort(x: Tensor, call: NetworkCall) -> Array:
    lists = array_of(x)
    out, (wiring, comparators) = np.empty_like(lists), _wiring(call.network, lists.shape[1])
    work = comparators * _COMPARE_NANOSECONDS
    run_in_threads(compiled.sort, _groups(lists), work, lists, out, wiring, *_settings(call))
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


def _sweep(x: Tensor, grad: Tensor | None, call: NetworkCall) -> Array:
    lists = array_of(x)
    n, out = lists.shape[1], np.empty_like(lists)
    wiring, comparators = _wiring(call.network, n)
    radix, states = _stack_plan(wiring[2], n)
    zeros = np.zeros((1, n), lists.dtype)
    incoming = zeros if grad is None else array_of(grad)
    if call.output == "sort":
        vectors = (incoming, zeros, zeros)
    else:
        positions = np.arange(1, n + 1)[None]
        weights = positions if call.output == "rank" else positions > n - call.k
        vectors = (zeros, incoming, weights.astype(lists.dtype))
    arguments = (states, radix, lists, *vectors, out, grad is not None, wiring, *_settings(call))
    work = 3 * comparators * _COMPARE_NANOSECONDS
    run_in_threads(compiled.sweep, _groups(lists), work, *arguments)
    return out


def _all_pairs(network: str, n: int) -> Array:
    (cycle, _, _), comparators = _wiring(network, n)
    return np.tile(cycle, (math.ceil(comparators / len(cycle)), 1))[:comparators]


_all_pairs_of_short_list = lru_cache(maxsize=256)(_all_pairs)


class MatrixPasses:
    """A batch's permutation matrices and their gradient. The passes share one set-up."""

    def __init__(self, x: Tensor, call: NetworkCall) -> None:
        self._lists = lists = array_of(x)
        batch, n = lists.shape
        self._groups = _groups(lists)
        if n <= _SHORT:
            pairs = _all_pairs_of_short_list(call.network, n)
        else:
            tapes = min(self._groups, torch.get_num_threads()) * compiled.BACKWARD_TAPE_ROWS
            require_room(x, tapes * _wiring(call.network, n)[1] * VECTOR_BYTES)
            pairs = _all_pairs(call.network, n)
        self._work = n * len(pairs) * _MIX_NANOSECONDS
        copies = VECTOR_BYTES // (lists.itemsize * batch) or 1
        self._settings = copies, pairs, compiled.SIGMOID_CODES[call.sigmoid], call.steepness

    def forward(self, *, exact: bool) -> Array:
        lists = self._lists
        out = np.empty((*lists.shape, lists.shape[1]), lists.dtype)
        arguments = lists, out, *self._settings, exact
        run_in_threads(compiled.permutation, self._groups, self._work, *arguments)
        return out

    def backward(self, grad: Array, *, exact: bool) -> Array:
        lists = self._lists
        out = np.empty(lists.shape, lists.dtype)
        arguments = lists, grad, out, *self._settings, exact
        run_in_threads(compiled.permutation_gradient, self._groups, 2 * self._work, *arguments)
        return out


def forward(x: Tensor, call: NetworkCall) -> Tensor:
    """The result of ``plain_network(x, call)``."""
    if call.output == "permutation":
        return torch.from_numpy(MatrixPasses(x, call).forward(exact=call.exact))
    return torch.from_numpy(_sort(x, call) if call.output == "sort" else _sweep(x, None, call))


def backward(x: Tensor, grad: Tensor, call: NetworkCall) -> Tensor:
    """The gradient of ``(plain_network(x, call) * grad).sum()`` with respect to ``x``."""
    if call.output == "permutation":
        return torch.from_numpy(MatrixPasses(x, call).backward(array_of(grad), exact=call.exact))
    return torch.from_numpy(_sweep(x, grad, call))
