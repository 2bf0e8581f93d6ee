"""FastSort's projections with all their derivatives, on any device.

Where the CPU code cannot do it all, an operator finds the blocks, which is the discrete part, and
the plain formula does the rest.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._lists.long_lists import LongListKernel
from sortcore._lists.padding import LengthGroups, with_padding_apart
from sortcore._runtime.bridge import as_operand, vmap_as_one_batch
from sortcore._runtime.cpu import imported
from sortcore._runtime.execution import has_cpu_kernels
from sortcore._runtime.gpu import HAS_TRITON, triton_module
from sortcore.fast_sort.definition import Projection, find_blocks, project_blocks


class L2Kernel(LongListKernel):
    """The projection with the ``l2`` regulariser."""

    cpu_module = "sortcore.fast_sort.cpu"
    entropic: ClassVar[bool] = False

    def definition(self, x: Tensor) -> Tensor:
        if self.mask is None or self.output != "sort":
            gap = (x.shape[1] + 1) * self.sharpness  # Nothing pools across it.
            return with_padding_apart(self._projected, self.output, x, self.mask, gap)
        by_length = LengthGroups(self.mask)  # Values pool the more, the further apart they are.
        results = [own if own.shape[1] < 2 else self._projected(own) for own in by_length.split(x)]
        return by_length.join(results, "sort")

    def planes_kept(self) -> tuple[int, bool]:
        return int(self.entropic), False

    def _projected(self, x: Tensor) -> Tensor:
        kind = self.entropic, self.output == "sort", self.k
        order, ends = _order_and_blocks(x.detach(), 1.0, *kind, as_operand(self.sharpness))
        return project_blocks(x, order, ends, Projection(self.sharpness, *kind))


class EntropicKernel(L2Kernel):
    """The one with ``kl``. Its sort comes without the reflection that ``FastSort`` adds."""

    entropic = True


# The strength is `strength * factor`, since a compiler can vary a tensor without compiling again.
@torch.library.custom_op("sortcore::order_and_blocks", mutates_args=())
def _order_and_blocks(
    x: Tensor, strength: float, entropic: bool, sorts: bool, k: int, factor: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    strength *= 1 if factor is None else factor.item()
    if has_cpu_kernels(x):
        kernel = (EntropicKernel if entropic else L2Kernel)(
            "sort" if sorts else "rank", strength, k=k
        )
        _, slots, _ = kernel.forward(x)[1]
        blocks: tuple[Tensor, Tensor] = imported(kernel.cpu_module).order_and_blocks(slots)
        return blocks
    projection = Projection(strength, entropic, sorts, k)
    ascending, order = x.contiguous().sort(stable=True)
    gpu = x.is_cuda and HAS_TRITON and triton_module("sortcore.fast_sort.triton_kernels")
    if gpu and gpu.variant_works(x.device, x.shape[1], entropic, sorts):
        return order, gpu.find_blocks(ascending, projection)
    return order, find_blocks(ascending, projection)


@_order_and_blocks.register_fake
def _(x: Tensor, *rest: Any) -> tuple[Tensor, Tensor]:
    return x.new_empty(x.shape, dtype=torch.int64), x.new_empty(x.shape, dtype=torch.bool)


vmap_as_one_batch(_order_and_blocks)
