"""The networks' kernels as differentiable functions, on a CPU or a GPU.

Their backward passes recompute what they need from the scores.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from sortcore._runtime.bridge import Kernel, as_operand, vmap_as_one_batch
from sortcore._runtime.cpu import array_of, imported
from sortcore._runtime.execution import has_cpu_kernels, is_jit_tracing, untraced
from sortcore._runtime.gpu import HAS_TRITON, triton_module
from sortcore._runtime.torch_internals import is_forward_mode
from sortcore.networks.definition import NetworkCall, plain_network
from sortcore.networks.wiring import gpu_width


def _passes(x: Tensor) -> tuple[Any, Any]:
    """The module with ``forward`` and ``backward`` for its device, and ``x`` as that takes it."""
    if x.is_cpu:
        return imported("sortcore.networks.cpu"), array_of(x)
    return imported("sortcore.networks.gpu"), x


def gpu_kernel_works(x: Tensor, call: NetworkCall) -> bool:
    """Whether there is a variant for this call, and it agrees with the definition."""
    width = gpu_width(x.shape[1])
    settings = (call.output, call.network, call.sigmoid, call.exact)
    return (
        HAS_TRITON and width > 0 and untraced(_variant_works, x.device, x.dtype, width, *settings)
    )


def _variant_works(*variant: Any) -> bool:
    gpu = triton_module("sortcore.networks.gpu")
    return bool(gpu and gpu.variant_works(*variant))


@dataclass
class NetworkKernel(Kernel):
    """``plain_network(x, call)``."""

    call: NetworkCall

    state_views_input = True

    def runs_on(self, x: Tensor) -> bool:
        return has_cpu_kernels(x) or (x.is_cuda and gpu_kernel_works(x, self.call))

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        passes, lists = state = _passes(x)
        return passes.forward(lists, self.call), state

    def backward(self, grad: Tensor, state: Any) -> Any:
        passes, lists = state
        return passes.backward(lists, grad, self.call)

    def by_operators(self, x: Tensor) -> Any:
        if is_forward_mode() or not self.runs_on(x):
            return plain_network(x, self.call)
        # TorchScript can save an operator, but not a Python function.
        network = _operator if is_jit_tracing() else _Operator.apply
        return network(x, None, as_operand(self.call.steepness), *self.call[:-1])


@dataclass
class LossKernel(Kernel):
    """``soft_loss`` of a network's matrix, with its gradient from the same call.

    On short lists a loss costs what Python and autograd do, not its arithmetic.
    """

    call: NetworkCall
    keys: Tensor
    ties: str
    definition: Callable[[Tensor], Tensor]
    hard: tuple[Tensor, float] | None = None  # items and a weight, to add ``hard_loss``

    def runs_on(self, x: Tensor) -> bool:
        return x.requires_grad and torch.is_grad_enabled() and has_cpu_kernels(x)

    def borrowed(self) -> tuple[Tensor | None, ...]:
        return self.keys, self.hard[0] if self.hard else None

    def forward(self, x: Tensor) -> Any:
        return imported("sortcore.networks.cpu").loss(x, self.keys, self.call, self.ties, self.hard)

    def backward(self, grad: Tensor, state: Tensor) -> Tensor:
        return state * grad

    def by_operators(self, x: Tensor) -> Tensor:
        return self.definition(x)


@torch.library.custom_op("sortcore::network", mutates_args=())
def _operator(
    x: Tensor, grad: Tensor | None, steepness: Tensor,
    output: str, k: int, network: str, sigmoid: str, exact: bool,
) -> Tensor:  # fmt: skip
    """The network's result or, given that result's ``grad``, the gradient of ``x``."""
    call = NetworkCall(output, k, network, sigmoid, exact, steepness.item())
    passes, lists = _passes(x)
    result: Tensor = (
        passes.forward(lists, call) if grad is None else passes.backward(lists, grad, call)
    )
    return result


@_operator.register_fake
def _shape_of(x: Tensor, grad: Tensor | None, steepness: Tensor, output: str, *_: Any) -> Tensor:
    is_matrix = output == "permutation" and grad is None
    return x.new_empty((*x.shape, x.shape[1]) if is_matrix else x.shape)


class _Operator(torch.autograd.Function):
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
            return _Operator.apply(x, incoming, steepness, *ctx.settings), *[None] * 7
        call = NetworkCall._make((*ctx.settings, steepness))
        if call.exact:
            raise NotImplementedError(
                "ErrorFreeSort has no second derivative: its gradient is not the derivative "
                "of its result. DiffSort has one."
            )

        def gradient(x: Tensor, grad: Tensor) -> Any:
            return torch.func.vjp(lambda x: plain_network(x, call), x)[1](grad)[0]

        return *torch.func.vjp(gradient, x, grad)[1](incoming), *[None] * 6


vmap_as_one_batch(_operator)
# Compiling a vmap skips the function above, since a batched tensor hides requires_grad.
_operator.register_autograd(_Operator.backward, setup_context=_Operator.setup_context)
