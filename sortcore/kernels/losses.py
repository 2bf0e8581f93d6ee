"""Runs a network's losses on a CPU, each with its gradient in the same call."""

import numpy as np
import torch
from torch import Tensor

from sortcore._lists.matrix_losses import BLOCK
from sortcore._runtime.cpu import Array, array_of
from sortcore.kernels.known import Definition, Known
from sortcore.networks import cpu as network_cpu
from sortcore.networks import numba_losses as losses_numba
from sortcore.networks.definition import NetworkCall


def network_loss(
    scores: Tensor,
    keys: Tensor,
    call: NetworkCall,
    ties: str,
    definition: Definition,
    hard: tuple[Tensor, float] | None = None,
) -> Tensor:
    """``soft_loss`` of a network's matrix, for finite scores (batch, n).

    Args:
        hard: Items and a weight, with which the error-free network's ``hard_loss`` is added.
    """
    true = array_of(keys.float() if keys.dtype == torch.bfloat16 else keys)
    orders = true.argsort(kind="stable")
    # True at each position whose key is that of the position before.
    repeats = np.zeros(orders.shape, np.bool_)
    if ties == "any":
        ascending = np.sort(true)
        np.equal(ascending[:, 1:], ascending[:, :-1], out=repeats[:, 1:])
    passes = network_cpu.MatrixPasses(scores, call)
    matrices = passes.forward(exact=False)
    slopes = np.empty_like(matrices)
    value = losses_numba.soft(matrices, orders, repeats, slopes)
    grad = passes.backward(slopes, exact=False)
    if hard is not None:
        items, weight = _as_vectors(hard[0].numpy()), hard[1]
        slopes.fill(0)
        exact = passes.forward(exact=True)
        if ties == "any":
            losses_numba.follow_predictions(exact, orders, repeats)
        value += weight * losses_numba.hard(exact, orders, items, BLOCK, slopes)
        grad += weight * passes.backward(slopes, exact=True)
    loss: Tensor = Known.apply(scores, value, torch.from_numpy(grad), definition)
    return loss


def _as_vectors(items: Array) -> Array:
    """In the order of their memory, which spares channels-last images a copy."""
    if items.ndim == 5 and items.strides[2] == items.itemsize:
        items = items.transpose(0, 1, 3, 4, 2)
    return np.ascontiguousarray(items).reshape(*items.shape[:2], -1)
