"""Lays out tensors for the networks' CPU kernels."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from sortcore._lists.matrix_losses import BLOCK
from sortcore._runtime.cpu import Array, array_of, run_in_threads
from sortcore._runtime.memory import require_room
from sortcore.networks import numba_kernels as compiled
from sortcore.networks import numba_losses
from sortcore.networks.definition import NetworkCall
from sortcore.networks.numba_kernels import VECTOR_BYTES
from sortcore.networks.wiring import NETWORKS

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


def _sort(lists: Array, call: NetworkCall) -> Array:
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


def _sweep(lists: Array, grad: Array | None, call: NetworkCall) -> Array:
    n, out = lists.shape[1], np.empty_like(lists)
    wiring, comparators = _wiring(call.network, n)
    radix, states = _stack_plan(wiring[2], n)
    zeros = np.zeros((1, n), lists.dtype)
    incoming = zeros if grad is None else grad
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


def _matrix_pass(lists: Array, grad: Array | None, call: NetworkCall) -> Array:
    """The permutation matrices or, given their ``grad``, the gradient of the lists."""
    (batch, n), groups = lists.shape, _groups(lists)
    if n <= _SHORT:
        pairs = _all_pairs_of_short_list(call.network, n)
    else:
        tapes = min(groups, torch.get_num_threads()) * compiled.BACKWARD_TAPE_ROWS
        require_room(torch.from_numpy(lists), tapes * _wiring(call.network, n)[1] * VECTOR_BYTES)
        pairs = _all_pairs(call.network, n)
    copies, work = VECTOR_BYTES // (lists.itemsize * batch) or 1, n * len(pairs) * _MIX_NANOSECONDS
    settings = copies, pairs, compiled.SIGMOID_CODES[call.sigmoid], call.steepness, call.exact
    if grad is None:
        out = np.empty((batch, n, n), lists.dtype)
        run_in_threads(compiled.permutation, groups, work, lists, out, *settings)
    else:
        out = np.empty((batch, n), lists.dtype)
        run_in_threads(compiled.permutation_gradient, groups, 2 * work, lists, grad, out, *settings)
    return out


def forward(lists: Array, call: NetworkCall) -> Tensor:
    """The result of ``plain_network``."""
    if call.output == "sort":
        return torch.from_numpy(_sort(lists, call))
    run = _matrix_pass if call.output == "permutation" else _sweep
    return torch.from_numpy(run(lists, None, call))


def backward(lists: Array, grad: Tensor, call: NetworkCall) -> Tensor:
    """The gradient at the lists, given ``grad`` at the result."""
    run = _matrix_pass if call.output == "permutation" else _sweep
    return torch.from_numpy(run(lists, array_of(grad), call))


def loss(
    x: Tensor, keys: Tensor, call: NetworkCall, ties: str, hard: tuple[Tensor, float] | None
) -> tuple[Tensor, Tensor]:
    """The value of ``LossKernel``, and its gradient."""
    true = array_of(keys.float() if keys.dtype == torch.bfloat16 else keys)
    orders = true.argsort(kind="stable")
    # True at each position whose key is that of the position before.
    repeats = np.zeros(orders.shape, np.bool_)
    if ties == "any":
        ascending = np.sort(true)
        np.equal(ascending[:, 1:], ascending[:, :-1], out=repeats[:, 1:])
    lists = array_of(x)
    matrices = _matrix_pass(lists, None, call)
    slopes = np.empty_like(matrices)
    value = numba_losses.soft(matrices, orders, repeats, slopes)
    grad = _matrix_pass(lists, slopes, call)
    if hard is not None:
        items, weight = _as_vectors(hard[0].numpy()), hard[1]
        slopes.fill(0)
        call = call._replace(exact=True)
        exact = _matrix_pass(lists, None, call)
        if ties == "any":
            numba_losses.follow_predictions(exact, orders, repeats)
        value += weight * numba_losses.hard(exact, orders, items, BLOCK, slopes)
        grad += weight * _matrix_pass(lists, slopes, call)
    return x.new_full((), value), torch.from_numpy(grad)


def _as_vectors(items: Array) -> Array:
    """In the order of their memory, which spares channels-last images a copy."""
    if items.ndim == 5 and items.strides[2] == items.itemsize:
        items = items.transpose(0, 1, 3, 4, 2)
    return np.ascontiguousarray(items).reshape(*items.shape[:2], -1)
