"""Joins the losses' CPU kernels to autograd.

On short lists a loss costs what Python and autograd do, not its arithmetic. So the gradient is
worked out beside the value, and the backward pass only scales it.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sortcore.execution import is_eager
from sortcore.kernels import losses_numba, network_cpu
from sortcore.permutation_losses import BLOCK
from sortcore.plain_network import NetworkCall

Definition = Callable[[Tensor], Tensor]


class _Known(torch.autograd.Function):
    """``definition(x)``, whose value and gradient are given. Higher derivatives run it."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, value: float, grad: Tensor, definition: Definition) -> Tensor:
        ctx.save_for_backward(x, grad)
        ctx.definition = definition
        return x.new_full((), value)

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor, None, None, None]:
        x, grad = ctx.saved_tensors
        if torch.is_grad_enabled() and is_eager(x):
            alias = x.view_as(x)  # or the hooks of x would run twice
            (grad,) = torch.autograd.grad(ctx.definition(alias), alias, create_graph=True)
        return grad * scale, None, None, None


def network_loss(
    scores: Tensor,
    keys: Tensor,
    call: NetworkCall,
    definition: Definition,
    hard: tuple[Tensor, float] | None = None,
) -> Tensor:
    """``soft_loss`` of a network's matrix, for finite scores (batch, n).

    Args:
        hard: Items and a weight, with which the error-free network's ``hard_loss`` is added.
    """
    orders = np.ascontiguousarray(keys.argsort(dim=1, stable=True).numpy())
    passes = network_cpu.MatrixPasses(scores, call)
    matrices = passes.forward(exact=False)
    slopes = np.empty_like(matrices)
    value = losses_numba.soft(matrices, orders, slopes)
    grad = passes.backward(slopes, exact=False)
    if hard is not None:
        items, weight = _as_vectors(hard[0].numpy()), hard[1]
        slopes.fill(0)
        exact = passes.forward(exact=True)
        value += weight * losses_numba.hard(exact, orders, items, BLOCK, slopes)
        grad += weight * passes.backward(slopes, exact=True)
    loss: Tensor = _Known.apply(scores, value, torch.from_numpy(grad), definition)
    return loss


def _as_vectors(items: losses_numba.Array) -> losses_numba.Array:
    """In the order of their memory, which spares channels-last images a copy."""
    if items.ndim == 5 and items.strides[2] == items.itemsize:
        items = items.transpose(0, 1, 3, 4, 2)
    return np.ascontiguousarray(items).reshape(*items.shape[:2], -1)
