"""Runs the projection on a CPU: a sort, then an O(n) kernel in float64.

The gradient needs one int32 slot for each sorted position: twice the index of its item, plus 1 if
a block ends there. The entropic one also keeps a number for each position.
"""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from sortcore._lists import sorting_cpu
from sortcore._lists.packing_cpu import Packing
from sortcore._runtime.cpu import Array, run_in_threads
from sortcore.fast_sort import numba_entropic, numba_l2

if TYPE_CHECKING:
    from sortcore.fast_sort.kernels import L2Kernel

_FORWARD_NANOSECONDS = 6
_BACKWARD_NANOSECONDS = 2


def forward(
    call: "L2Kernel", x: Array, packing: Packing, slots: Array, kept: Array, out: Array
) -> None:
    """Fill in the projection of x, (batch, n), and what its gradient needs."""
    lengths, strength, sorts = packing.lengths, call.sharpness, call.output == "sort"

    def work(start: int, stop: int) -> None:
        if call.entropic or sorts or call.k:
            pending = np.arange(start, stop)
        else:
            pending = numba_l2.rank_without_sorting(start, stop, x, lengths, slots, out, strength)
            if not len(pending):
                return
        for rows in sorting_cpu.chunks(pending, x.shape[1]):
            ascending = sorting_cpu.sort(x, lengths, rows, slots)
            layout = (lengths, rows, slots, out)
            if not call.entropic:
                numba_l2.project(ascending, *layout, strength, sorts, call.k)
            elif sorts:
                numba_entropic.sort(ascending, *layout, kept[0], strength)
            else:
                decays = np.empty_like(ascending)
                sorting_cpu.decays(ascending, lengths, rows, strength, decays)
                numba_entropic.rank(decays, *layout, kept[0])

    run_in_threads(work, len(x), x.shape[1] * _FORWARD_NANOSECONDS)


def backward(
    call: "L2Kernel", grad: Array, packing: Packing, slots: Array, kept: Array, out: Array
) -> None:
    """Fill in the gradient at x, given `grad` at the result of `forward`."""
    work = grad.shape[1] * _BACKWARD_NANOSECONDS
    arguments = (grad, packing.lengths, slots, out, call.sharpness, call.output == "sort")
    if call.entropic:
        run_in_threads(numba_entropic.gradient, len(grad), work, *arguments, kept[0])
    else:
        run_in_threads(numba_l2.gradient, len(grad), work, *arguments)


def order_and_blocks(slots: Array) -> tuple[Tensor, Tensor]:
    """The ascending order and the ends of the blocks. A lone L2 block may be left unsorted."""
    n = slots.shape[1]
    slots[slots[:, 0] == numba_l2.ONE_BLOCK] = 2 * np.arange(n) + (np.arange(n) == n - 1)
    packed = torch.from_numpy(slots)
    return (packed >> 1).long(), (packed & 1).bool()
