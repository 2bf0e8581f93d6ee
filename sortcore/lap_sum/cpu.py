"""Runs LapSum on a CPU: a sort, then O(n) kernels in float64.

For the gradient it keeps the order and each gap's decay and, except for ranks, the sorted list.
"""

import numpy as np

from sortcore._lists import sorting_cpu
from sortcore._runtime.cpu import Array, run_in_threads
from sortcore.lap_sum import numba_kernels as laplace_numba
from sortcore.plain_long_lists import ListCall

_RANK_NANOSECONDS = 8
_THRESHOLD_NANOSECONDS = 30


def _work(x: Array, output: str) -> int:
    return int(x.shape[1]) * (_RANK_NANOSECONDS if output == "rank" else _THRESHOLD_NANOSECONDS)


def forward(
    x: Array, lengths: Array, slots: Array, kept: Array, result: Array, call: ListCall
) -> None:
    """Fill in the result for x, (batch, n), and what its gradient needs."""

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), x.shape[1]):
            first, last = int(rows[0]), int(rows[-1]) + 1
            ascending = sorting_cpu.sort(x, lengths, rows, slots)
            sorting_cpu.decays(ascending, lengths, rows, call.setting, kept[0, first:last])
            if call.output == "rank":
                laplace_numba.rank(first, last, lengths, slots, kept, result)
            else:
                kept[1, first:last] = ascending
                settings = (call.setting, call.k, False)
                laplace_numba.by_thresholds(first, last, x, lengths, slots, kept, result, *settings)

    run_in_threads(work, len(x), _work(x, call.output))


def backward(
    grad: Array, lengths: Array, slots: Array, kept: Array, result: Array, call: ListCall
) -> None:
    """Fill in the gradient at x, given `grad` at the result of `forward`."""
    arguments = (len(grad), _work(grad, call.output), grad, lengths, slots, kept, result)
    if call.output == "rank":
        run_in_threads(laplace_numba.rank_gradient, *arguments, call.setting)
    else:
        run_in_threads(laplace_numba.by_thresholds, *arguments, call.setting, call.k, True)


def loss(
    x: Array, keys: Array, lengths: Array, temperature: float, stable: bool, divisor: int
) -> tuple[float, Array]:
    """The sum of the lists' losses over `divisor`, and its gradient."""
    slots, key_slots = np.empty((2, *x.shape), np.int32)
    losses, grad = np.empty(len(x)), np.empty_like(x)

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), x.shape[1]):
            ascending = sorting_cpu.sort(x, lengths, rows, slots)
            decays = np.empty_like(ascending)
            sorting_cpu.decays(ascending, lengths, rows, temperature, decays)
            sorted_keys = sorting_cpu.sort(keys, lengths, rows, key_slots)
            laplace_numba.loss(
                x, lengths, rows, ascending, decays, slots, sorted_keys, key_slots,
                temperature, stable, 1 / divisor, losses, grad,
            )  # fmt: skip

    run_in_threads(work, len(x), 2 * _work(x, "loss"))
    return float(losses.sum()), grad
