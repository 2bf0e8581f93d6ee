"""What PyTorch is doing around a call: running it, tracing it, or casting it."""

from contextlib import AbstractContextManager, nullcontext

import torch
from torch import Tensor
from torch.autograd import forward_ad


def is_eager(x: Tensor) -> bool:
    """Whether ``x`` holds real numbers that nothing is tracing or transforming.

    Only then may Python branch on its values, or hand its memory straight to a kernel.
    """
    return (
        not torch.compiler.is_compiling()
        and type(x) in (Tensor, torch.nn.Parameter)
        and not torch._C._are_functorch_transforms_active()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._is_tracing()
        # autograd.grad(is_grads_batched=True) has a vmap of its own.
        and not torch._C._functorch.is_legacy_batchedtensor(x)
    )


def is_forward_mode() -> bool:
    """Whether forward-mode derivatives (``jvp``, ``jacfwd``, ``hessian``) are being taken."""
    return forward_ad._current_level >= 0


def is_plain_cpu(x: Tensor) -> bool:
    """Whether a CPU kernel with a backward pass and no other rule may take ``x``."""
    return x.is_cpu and is_eager(x) and not is_forward_mode()


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """A context in which operations on ``x``'s device keep their inputs' precision."""
    if torch._C._is_any_autocast_enabled() and not x.is_meta:
        return torch.autocast(x.device.type, enabled=False)
    return nullcontext()
