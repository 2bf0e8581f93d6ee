"""Joins the losses' CPU kernels to autograd.

On short lists a loss costs what Python and autograd do, not its arithmetic. So the gradient is
worked out beside the value, and the backward pass only scales it.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sortcore.execution import is_eager
from sortcore.kernels import losses_numba, network_cpu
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


def _orders(keys: Tensor) -> losses_numba.Array:
    return keys.argsort(dim=-1, stable=True).reshape(-1, keys.shape[-1]).contiguous().numpy()


def network_loss(scores: Tensor, keys: Tensor, call: NetworkCall, definition: Definition) -> Tensor:
    """``soft_loss`` of a network's matrix, for finite scores (batch, n)."""
    matrices = network_cpu.forward(scores, call)
    grad = torch.empty_like(matrices)
    value = losses_numba.soft(matrices.numpy(), _orders(keys), grad.numpy())
    loss: Tensor = _Known.apply(scores, value, network_cpu.backward(scores, grad, call), definition)
    return loss


def reordering_loss(
    permutation: Tensor, keys: Tensor, flat: Tensor, block: int, definition: Definition
) -> Tensor:
    """``hard_loss``, for items (..., n, features) of the matrix's type that need no gradient."""
    n, features = flat.shape[-2:]
    matrices = permutation.detach().reshape(-1, n, n).contiguous()
    items = flat.reshape(-1, n, features).contiguous()
    grad = torch.zeros_like(matrices)
    value = losses_numba.hard(matrices.numpy(), _orders(keys), items.numpy(), block, grad.numpy())
    loss: Tensor = _Known.apply(permutation, value, grad.view(permutation.shape), definition)
    return loss
