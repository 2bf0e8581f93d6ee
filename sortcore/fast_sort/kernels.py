"""A projection with all its derivatives, on any device.

A kernel finds the blocks, which is the discrete part. The plain formula does the rest.
"""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from sortcore._runtime import gpu
from sortcore._runtime.execution import has_cpu_kernels
from sortcore._runtime.precision import as_operand
from sortcore.fast_sort.definition import Projection, find_blocks, project_blocks


def project(x: Tensor, projection: Projection) -> Tensor:
    """Project the lists x, (batch, n)."""
    strength, *rest = projection
    order, ends = _order_and_blocks(x.detach(), 1.0, *rest, as_operand(strength))
    return project_blocks(x, order, ends, projection)


# The strength is `strength * factor`. A compiler can vary a tensor without compiling again, and
# programs that version 0.1 exported give a float alone.
@torch.library.custom_op("sortcore::order_and_blocks", mutates_args=())
def _order_and_blocks(
    x: Tensor, strength: float, entropic: bool, sorts: bool, k: int, factor: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    strength *= 1 if factor is None else factor.item()
    if has_cpu_kernels(x):
        from sortcore.fast_sort import cpu as isotonic_cpu

        return isotonic_cpu.order_and_blocks(x, strength, entropic, sorts, k)
    projection = Projection(strength, entropic, sorts, k)
    ascending, order = x.contiguous().sort(stable=True)
    if x.is_cuda and _gpu_kernel_works(x.device, x.shape[1], entropic, sorts):
        from sortcore.fast_sort import triton_kernels as isotonic_triton

        return order, isotonic_triton.find_blocks(ascending, projection)
    return order, find_blocks(ascending, projection)


@_order_and_blocks.register_fake
def _(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape, dtype=torch.int64), x.new_empty(x.shape, dtype=torch.bool)


@_order_and_blocks.register_vmap
def _(
    info: Any, in_dims: tuple[int | None, ...], x: Tensor, *rest: Any
) -> tuple[tuple[Tensor, Tensor], tuple[int, int]]:
    lists = x.expand(info.batch_size, *x.shape) if in_dims[0] is None else x.movedim(in_dims[0], 0)
    if len(rest) == 5 and in_dims[5] is not None:  # a strength for each
        pairs = [
            _order_and_blocks(x, *rest[:4], own) for x, own in zip(lists, rest[4], strict=True)
        ]
        orders, all_ends = zip(*pairs, strict=True)
        return (torch.stack(orders), torch.stack(all_ends)), (0, 0)
    order, ends = _order_and_blocks(lists.flatten(0, 1), *rest)
    return (order.view(lists.shape), ends.view(lists.shape)), (0, 0)


def _gpu_kernel_works(device: torch.device, n: int, entropic: bool, sorts: bool) -> bool:
    if not gpu.HAS_TRITON:
        return False
    from sortcore.fast_sort.triton_kernels import lanes_for

    variant = (lanes_for(n), entropic, sorts)
    return gpu.passes_self_check("FastSort", device, variant, lambda: _compare(device, *variant))


def _compare(
    device: torch.device, lanes: int, entropic: bool, sorts: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """The GPU kernel's blocks beside the definition's, on lists that have many of each size."""
    from sortcore.fast_sort import triton_kernels as isotonic_triton

    n = 2 * lanes + 75  # more seams than lanes
    assert isotonic_triton.lanes_for(n) == lanes
    generator = torch.Generator().manual_seed(0)
    gaps = torch.rand(2, n, dtype=torch.float64, device="cpu", generator=generator)
    ascending = (2 * gaps).cumsum(-1)
    if entropic and not sorts:
        ascending = ascending.log()
    projection = Projection(1.0, entropic, sorts)
    ends = isotonic_triton.find_blocks(ascending.to(device), projection)
    yield ends, find_blocks(ascending, projection)
