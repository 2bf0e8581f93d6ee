"""Chooses how a projection is computed, by device and by what PyTorch is doing around the call.

An eager call on a CPU is one kernel forward and one backward. Any other call asks a kernel for
the blocks alone, and leaves the values and all their derivatives to the plain formula.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from sortcore.execution import is_eager, is_forward_mode
from sortcore.isotonic import Projection, find_blocks, project_blocks
from sortcore.kernels.gpu import passes_self_check


def project(x: Tensor, grid: Tensor, projection: Projection) -> Tensor:
    """Project the lists x, (batch, n), against the ascending grid, (n,)."""
    if x.is_cpu and is_eager(x) and not is_forward_mode():
        result: Tensor = _FusedProjection.apply(x, grid, projection)
        return result
    order, ends = _order_and_blocks(x.detach(), grid, *projection)
    return project_blocks(x, grid, order, ends, projection)


class _FusedProjection(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, grid: Tensor, projection: Projection) -> Tensor:
        from sortcore.kernels import isotonic_numba

        result, order, ends = isotonic_numba.project(x, grid, projection)
        ctx.save_for_backward(x, grid, order, ends)
        ctx.projection = projection
        return result

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        from sortcore.kernels import isotonic_numba

        x, grid, order, ends = ctx.saved_tensors
        wants_graph = torch.is_grad_enabled()
        if is_eager(grad) and not wants_graph and not is_forward_mode():
            return isotonic_numba.gradient(grad, x, grid, order, ends, ctx.projection), None, None
        # The kernel's result has no derivative of its own, and the formula's has.
        with torch.enable_grad():
            result = project_blocks(x, grid, order, ends, ctx.projection)
        return torch.autograd.grad(result, x, grad, create_graph=wants_graph)[0], None, None


@torch.library.custom_op("sortcore::order_and_blocks", mutates_args=())
def _order_and_blocks(
    x: Tensor, grid: Tensor, strength: float, entropic: bool, sorts: bool
) -> tuple[Tensor, Tensor]:
    projection = Projection(strength, entropic, sorts)
    if x.is_cpu:
        from sortcore.kernels import isotonic_numba

        return isotonic_numba.project(x, grid, projection)[1:]
    ascending, order = x.contiguous().sort(stable=True)
    variant = (x.device, entropic, sorts)
    if x.is_cuda and passes_self_check("FastSort", variant, lambda: _compare(*variant)):
        from sortcore.kernels import isotonic_triton

        return order, isotonic_triton.find_blocks(ascending, grid, projection)
    return order, find_blocks(ascending, grid, projection)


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
    gaps = torch.rand(4, 300, dtype=torch.float64, device="cpu", generator=generator)
    ascending, grid = (2 * gaps).cumsum(-1), torch.ones_like(gaps[0]).cumsum(-1)
    projection = Projection(1.0, entropic, sorts)
    ends = isotonic_triton.find_blocks(ascending.to(device), grid.to(device), projection)
    yield ends, find_blocks(ascending, grid, projection)
