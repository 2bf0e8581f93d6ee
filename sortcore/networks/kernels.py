"""Joins the networks' kernels to autograd, ``torch.compile`` and ``torch.func``.

The kernels are custom operators with fake and vmap rules, called from autograd functions.
On short lists that machinery costs more than the kernels, so eager calls go around it. Only
the input is saved: the backward kernels recompute what they need.
"""

import importlib
from functools import cache
from typing import Any

import torch
from torch import Tensor

from sortcore._runtime.execution import has_cpu_kernels, is_eager, is_jit_tracing
from sortcore._runtime.precision import as_operand
from sortcore._runtime.torch_internals import is_forward_mode
from sortcore.kernels.network_check import kernel_works
from sortcore.networks.definition import NetworkCall, plain_network


@cache
def _kernels(is_cpu: bool) -> Any:
    """The module with ``forward`` and ``backward``, imported late because compilers load slowly."""
    return importlib.import_module(f"sortcore.networks.{'cpu' if is_cpu else 'gpu'}")


# The steepness is a tensor here, so that annealing it does not recompile a compiled caller.
@torch.library.custom_op("sortcore::network", mutates_args=())
def _operator(
    x: Tensor, grad: Tensor | None, steepness: Tensor,
    output: str, k: int, network: str, sigmoid: str, exact: bool,
) -> Tensor:  # fmt: skip
    """The network's result or, given that result's ``grad``, the gradient of ``x``."""
    call = NetworkCall(output, k, network, sigmoid, exact, steepness.item())
    kernels = _kernels(x.is_cpu)
    result: Tensor = kernels.forward(x, call) if grad is None else kernels.backward(x, grad, call)
    return result


@_operator.register_fake
def _shape_of(x: Tensor, grad: Tensor | None, steepness: Tensor, output: str, *_: Any) -> Tensor:
    is_matrix = output == "permutation" and grad is None
    return x.new_empty((*x.shape, x.shape[1]) if is_matrix else x.shape)


def _as_one_batch(
    info: Any, dims: tuple[int | None, ...], x: Tensor, grad: Tensor | None, *settings: Any
) -> tuple[Tensor, int]:
    def in_front(tensor: Tensor, dim: int | None) -> Tensor:
        return (
            tensor.expand(info.batch_size, *tensor.shape) if dim is None else tensor.movedim(dim, 0)
        )

    x = in_front(x, dims[0])
    grad = None if grad is None else in_front(grad, dims[1])
    if dims[2] is not None:  # a steepness for each
        steepness, *rest = settings
        grads = [None] * len(x) if grad is None else grad
        return torch.stack(
            [_operator(*own, *rest) for own in zip(x, grads, steepness, strict=True)]
        ), 0
    grad = None if grad is None else grad.flatten(0, 1)
    return _operator(x.flatten(0, 1), grad, *settings).unflatten(0, x.shape[:2]), 0


_operator.register_vmap(_as_one_batch)


class _Traced(torch.autograd.Function):
    """The operator with its derivatives, which ``torch.func`` accepts in this form only."""

    generate_vmap_rule = True

    @staticmethod
    def forward(
        x: Tensor, grad: Tensor | None, steepness: Tensor,
        output: str, k: int, network: str, sigmoid: str, exact: bool,
    ) -> Any:  # fmt: skip
        return _operator(x, grad, steepness, output, k, network, sigmoid, exact)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.save_for_backward(*inputs[:3])
        ctx.settings = inputs[3:]

    @staticmethod
    def backward(ctx: Any, incoming: Tensor) -> tuple[Any, ...]:
        x, grad, steepness = ctx.saved_tensors
        if grad is None:
            return _Traced.apply(x, incoming, steepness, *ctx.settings), *[None] * 7
        call = NetworkCall._make((*ctx.settings, steepness))
        return *_second_derivative(x, grad, incoming, call), *[None] * 6


# Compiling a vmap skips the function above, since a batched tensor hides requires_grad.
_operator.register_autograd(_Traced.backward, setup_context=_Traced.setup_context)


def _second_derivative(x: Tensor, grad: Tensor, incoming: Tensor, call: NetworkCall) -> Any:
    """The backward pass's own gradients, for ``x`` and ``grad``, from the plain definition."""
    if call.exact:
        raise NotImplementedError(
            "ErrorFreeSort has no second derivative: its gradient is not the derivative "
            "of its result. DiffSort has one."
        )

    def gradient(x: Tensor, grad: Tensor) -> Any:
        return torch.func.vjp(lambda x: plain_network(x, call), x)[1](grad)[0]

    return torch.func.vjp(gradient, x, grad)[1](incoming)


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, call: NetworkCall) -> Any:
        ctx.save_for_backward(x)
        ctx.call = call
        return _kernels(x.is_cpu).forward(x, call)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, None]:
        (x,), call = ctx.saved_tensors, ctx.call
        if torch.is_grad_enabled() or not is_eager(grad):
            return _Traced.apply(x, grad, as_operand(call.steepness), *call[:-1]), None
        return _kernels(x.is_cpu).backward(x, grad, call), None


def _has_kernel(x: Tensor, call: NetworkCall) -> bool:
    return kernel_works(x, call) if x.is_cuda else has_cpu_kernels(x)


def directly(x: Tensor, call: NetworkCall) -> Tensor | None:
    """The result for an eager CPU tensor, or None if it is not finite."""
    kernels = _kernels(True)
    return _Eager.apply(x, call) if kernels.all_finite(kernels.array_of(x)) else None


def fused_network(x: Tensor, call: NetworkCall) -> Tensor:
    """``plain_network(x, call)``, by a kernel wherever there is one."""
    if is_forward_mode() or not _has_kernel(x, call):
        result: Tensor = plain_network(x, call)
    elif is_eager(x):
        result = _Eager.apply(x, call)
    elif is_jit_tracing():  # TorchScript can save an operator, but not a Python function.
        result = _operator(x, None, as_operand(call.steepness), *call[:-1])
    else:
        result = _Traced.apply(x, None, as_operand(call.steepness), *call[:-1])
    return result
