"""A loss whose gradient a kernel has worked out beside its value.

On short lists a loss costs what Python and autograd do, not its arithmetic. This way the backward
pass only scales the gradient.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sortcore._runtime.execution import is_eager
from sortcore.kernels.replay import replayed_gradients

Definition = Callable[[Tensor], Tensor]


class Known(torch.autograd.Function):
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
            (grad,) = replayed_gradients(ctx.definition, [x])
        return grad * scale, None, None, None
