"""Chooses how a projection is computed, by device and by what PyTorch is doing around the call.

An eager call on a CPU is one kernel forward and one backward. Any other call asks a kernel for
the blocks alone, and leaves the values and all their derivatives to the plain formula.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from sortcore.execution import is_eager
from sortcore.isotonic import Projection, find_blocks, project_blocks
from sortcore.kernels.gpu import passes_self_check
from sortcore.torch_internals import is_forward_mode

# The kernels count positions in 32 bits.
_LONGEST = 2**30


def project(x: Tensor, projection: Projection) -> Tensor:
    """Project the lists x, (batch, n)."""
    if x.shape[1] > _LONGEST:
        raise ValueError(f"FastSort takes lists of up to {_LONGEST:,} items, not {x.shape[1]:,}.")
    if x.is_cpu and is_eager(x) and not is_forward_mode():
        result: Tensor = _FusedProjection.apply(x, projection)
        return result
    order, ends = _order_and_blocks(x.detach(), *projection)
    return project_blocks(x, order, ends, projection)


class _FusedProjection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, projection: Projection) -> Tensor:
        from sortcore.kernels import isotonic_cpu

        result, slots = isotonic_cpu.project(x, projection)
        ctx.save_for_backward(x, slots)
        ctx.projection = projection
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        from sortcore.kernels import isotonic_cpu

        x, slots = ctx.saved_tensors
        wants_graph = torch.is_grad_enabled()
        if is_eager(grad) and not wants_graph and not is_forward_mode():
            return isotonic_cpu.gradient(grad, x, slots, ctx.projection), None
        # The kernel's result has no derivative of its own, and the formula's has.
        with torch.enable_grad():
            x = x.view_as(x)  # Or a hook on x would run here, and again outside.
            result = project_blocks(x, *isotonic_cpu.unpack(slots), ctx.projection)
        return torch.autograd.grad(result, x, grad, create_graph=wants_graph)[0], None


@torch.library.custom_op("sortcore::order_and_blocks", mutates_args=())
def _order_and_blocks(
    x: Tensor, strength: float, entropic: bool, sorts: bool, k: int
) -> tuple[Tensor, Tensor]:
    projection = Projection(strength, entropic, sorts, k)
    if x.is_cpu:
        from sortcore.kernels import isotonic_cpu

        return isotonic_cpu.unpack(isotonic_cpu.project(x, projection)[1])
    ascending, order = x.contiguous().sort(stable=True)
    variant = (x.device, entropic, sorts)
    if x.is_cuda and passes_self_check("FastSort", variant, lambda: _compare(*variant)):
        from sortcore.kernels import isotonic_triton

        return order, isotonic_triton.find_blocks(ascending, projection)
    return order, find_blocks(ascending, projection)


@_order_and_blocks.register_fake
def _(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape, dtype=torch.int64), x.new_empty(x.shape, dtype=torch.bool)


@_order_and_blocks.register_vmap
def _(
    info: Any, in_dims: tuple[int, ...], x: Tensor, *rest: Any
) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
    lists = x.movedim(in_dims[0], 0)
    order, ends = _order_and_blocks(lists.flatten(0, 1), *rest)
    return (order.view(lists.shape), ends.view(lists.shape)), (0, 0)


def _compare(device: torch.device, entropic: bool, sorts: bool) -> Iterator[tuple[Tensor, Tensor]]:
    """The GPU kernel's blocks beside the definition's, on lists that have many of each size."""
    from sortcore.kernels import isotonic_triton

    generator = torch.Generator().manual_seed(0)
    gaps = torch.rand(2, 300, dtype=torch.float64, device="cpu", generator=generator)
    ascending = (2 * gaps).cumsum(-1)
    if entropic and not sorts:
        ascending = ascending.log()
    projection = Projection(1.0, entropic, sorts)
    ends = isotonic_triton.find_blocks(ascending.to(device), projection)
    yield ends, find_blocks(ascending, projection)
