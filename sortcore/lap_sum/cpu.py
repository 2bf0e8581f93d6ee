"""Runs LapSum on a CPU: a sort, then O(n) kernels in float64.

For the gradient it keeps the order and each gap's decay and, for sorted values, the sorted list.
Top-k weights need no order, and have a file of their own.
"""

import numpy as np
from torch import Tensor

from sortcore._lists import sorting_cpu
from sortcore._lists.long_lists import LongListKernel
from sortcore._lists.packing_cpu import Packing
from sortcore._runtime.cpu import Array, array_of, run_in_threads
from sortcore.lap_sum import numba_kernels, top_k

_NANOSECONDS_AN_ITEM = {"rank": 8, "sort": 30, "topk_weights": 1, "loss": 60}


def forward(
    call: LongListKernel, x: Array, packing: Packing, slots: Array, kept: Array, out: Array
) -> None:
    """Fill in the result for x, (batch, n), and what its gradient needs."""
    lengths, temperature = packing.lengths, call.sharpness
    if call.output == "topk_weights":
        ks = np.full(len(x), 0.0) + (
            array_of(call.k)[:, 0] if isinstance(call.k, Tensor) else call.k
        )
        top_k.forward(x, lengths, ks, temperature, kept[0], out)
        return
    if call.keys is not None:
        keys, key_slots = packing.pack(sorting_cpu.sortable(call.keys)), np.empty_like(slots)

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), x.shape[1]):
            first, last = int(rows[0]), int(rows[-1]) + 1
            ascending = sorting_cpu.sort(x, lengths, rows, slots)
            decays = np.empty_like(ascending) if call.output == "loss" else kept[0, first:last]
            sorting_cpu.decays(ascending, lengths, rows, temperature, decays)
            if call.output == "rank":
                numba_kernels.rank(first, last, lengths, slots, kept, out)
            elif call.output == "loss":
                sorted_keys = sorting_cpu.sort(keys, lengths, rows, key_slots)
                numba_kernels.loss(
                    x, lengths, rows, ascending, decays, slots, sorted_keys, key_slots,
                    temperature, call.ties == "stable", out, kept[0],
                )  # fmt: skip
            else:
                kept[1, first:last] = ascending
                numba_kernels.values(first, last, x, lengths, slots, kept, out, temperature, False)

    run_in_threads(work, len(x), x.shape[1] * _NANOSECONDS_AN_ITEM[call.output])


def backward(
    call: LongListKernel, grad: Array, packing: Packing, slots: Array, kept: Array, out: Array
) -> None:
    """Fill in the gradient at x, given `grad` at the result of `forward`."""
    work = grad.shape[1] * _NANOSECONDS_AN_ITEM[call.output]
    arguments = (len(grad), work, grad, packing.lengths, slots, kept, out, call.sharpness)
    if call.output == "rank":
        run_in_threads(numba_kernels.rank_gradient, *arguments)
    elif call.output == "sort":
        run_in_threads(numba_kernels.values, *arguments, True)
    else:
        run_in_threads(
            top_k.gradient, len(grad), work, grad, packing.lengths, kept[0], out, call.sharpness
        )
