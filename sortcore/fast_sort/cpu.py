"""Runs the projection on a CPU: a sort, then an O(n) kernel in float64.

The gradient needs one int32 slot for each sorted position: twice the index of its item, plus 1 if
a block ends there. The entropic one also keeps a number for each position.
"""

import numpy as np
import torch
from torch import Tensor

from sortcore._lists import sorting_cpu
from sortcore._runtime.cpu import Array, array_of, run_in_threads
from sortcore.fast_sort import numba_entropic as isotonic_entropic
from sortcore.fast_sort import numba_l2 as isotonic_l2
from sortcore.plain_long_lists import ListCall

_FORWARD_NANOSECONDS = 6
_BACKWARD_NANOSECONDS = 2


def forward(
    x: Array, lengths: Array, slots: Array, kept: Array, result: Array, call: ListCall
) -> None:
    """Fill in the projection of x, (batch, n), and what its gradient needs."""
    work = x.shape[1] * _FORWARD_NANOSECONDS
    run_in_threads(_project_rows, len(x), work, x, lengths, slots, kept, result, call)


def backward(
    grad: Array, lengths: Array, slots: Array, kept: Array, result: Array, call: ListCall
) -> None:
    """Fill in the gradient at x, given `grad` at the result of `forward`."""
    work, sorts = grad.shape[1] * _BACKWARD_NANOSECONDS, call.output == "sort"
    arguments = (grad, lengths, slots, result, call.setting, sorts)
    if call.kind == "kl":
        run_in_threads(isotonic_entropic.gradient, len(grad), work, *arguments, kept[0])
    else:
        run_in_threads(isotonic_l2.gradient, len(grad), work, *arguments)


def order_and_blocks(
    x: Tensor, strength: float, entropic: bool, sorts: bool, k: int
) -> tuple[Tensor, Tensor]:
    """The ascending order and the ends of the blocks. A lone L2 block may be left unsorted."""
    lists = array_of(x)
    slots, kept = (
        np.empty(lists.shape, np.int32),
        np.empty((int(entropic), *lists.shape), lists.dtype),
    )
    call = ListCall("kl" if entropic else "l2", "sort" if sorts else "rank", k, strength)
    forward(lists, sorting_cpu.FULL, slots, kept, np.empty_like(lists), call)
    n = lists.shape[1]
    slots[slots[:, 0] == isotonic_l2.ONE_BLOCK] = 2 * np.arange(n) + (np.arange(n) == n - 1)
    packed = torch.from_numpy(slots)
    return (packed >> 1).long(), (packed & 1).bool()


def _project_rows(
    start: int, stop: int, x: Array, lengths: Array, slots: Array, kept: Array, result: Array,
    call: ListCall,
) -> None:  # fmt: skip
    kind, output, k, strength = call
    if kind == "l2" and output == "rank" and not k:
        pending = isotonic_l2.rank_without_sorting(start, stop, x, lengths, slots, result, strength)
        if not len(pending):
            return
    else:
        pending = np.arange(start, stop)
    for rows in sorting_cpu.chunks(pending, x.shape[1]):
        ascending = sorting_cpu.sort(x, lengths, rows, slots)
        layout = (lengths, rows, slots, result)
        if kind == "l2":
            isotonic_l2.project(ascending, *layout, strength, output == "sort", k)
        elif output == "sort":
            isotonic_entropic.sort(ascending, *layout, kept[0], strength)
        else:
            decays = np.empty_like(ascending)
            sorting_cpu.decays(ascending, lengths, rows, strength, decays)
            isotonic_entropic.rank(decays, *layout, kept[0])
