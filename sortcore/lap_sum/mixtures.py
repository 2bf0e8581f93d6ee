"""``P^T items`` of LapSum on a CPU, without P.

Let G(b) sum the items, each with its weight F((b - x) / temperature) below b. A position's mixture
is the difference of G at its two thresholds. G(b) is the sum of the items below b, corrected by
their decaying sum and by that of the items above. The gradient is two more such sums, which run
over the thresholds.
"""

from typing import Any

import numpy as np

from sortcore._lists import sorting_cpu
from sortcore._lists.packing_cpu import FULL
from sortcore._runtime.cpu import Array, inlined, kernel, reordering_kernel, run_in_threads
from sortcore.lap_sum import numba_kernels

_NANOSECONDS_A_NUMBER = 2
# For each threshold: the items below it; the factors that take the running sums at its lower and
# its higher neighbour to it; and the same for a weighted mean.
_COUNT, _FROM_LOW, _FROM_HIGH, _LOW_SHARE, _HIGH_SHARE = range(5)


def forward(items: Array, k: int, temperature: float) -> tuple[Array, Any]:
    """The first k mixtures, and what their gradient needs. The last column holds the scores."""
    x, (batch, n), d = np.ascontiguousarray(items[..., -1]), items.shape[:2], items.shape[2] - 1
    slots, decays = np.empty((batch, n), np.int32), np.empty((batch, n))
    points = np.empty((batch, min(k, n - 1), 5))
    out, means = np.empty((batch, k, d), items.dtype), np.empty((*points.shape[:2], d))

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), n):
            ascending = sorting_cpu.sort(x, FULL, rows, slots)
            sorting_cpu.decays(ascending, FULL, rows, temperature, decays[rows[0] :])
            for values, row in zip(ascending, rows, strict=True):
                numba_kernels.thresholds(values, decays[row], temperature, points[row])
        _mix(start, stop, items, slots, decays, points, means, out)

    run_in_threads(work, batch, n * d * _NANOSECONDS_A_NUMBER)
    return out, (items, slots, decays, points, means, temperature)


def backward(grad: Array, state: Any) -> Array:
    """The gradients at the items and, in one more column, at the scores."""
    batch, n, d = state[0].shape
    out = np.empty((batch, n, d), grad.dtype)
    run_in_threads(_gradient, batch, n * d * _NANOSECONDS_A_NUMBER, grad, *state, out)
    return out


@kernel
def _mix(
    start: int, stop: int, items: Array, slots: Array, all_decays: Array, all_points: Array,
    all_means: Array, result: Array,
) -> None:  # fmt: skip
    n, (_, k, d) = items.shape[1], result.shape
    running, sums = np.empty(d), np.empty((k + 1, d))
    for row in range(start, stop):
        decays, points, means = all_decays[row], all_points[row], all_means[row]
        sums[:], running[:], means[:], j = 0.0, 0.0, 0.0, 0
        for at in range(n + 1):
            while j < len(points) and points[j, _COUNT] == at:
                _meet(running, -points[j, _FROM_LOW], points[j, _LOW_SHARE], j, sums, means)
                j += 1
            if j == k or at == n:
                break
            item, decay = items[row, slots[row, at] >> 1], decays[at]
            for c in range(d):
                running[c] = running[c] * decay + item[c]
                sums[j, c] += item[c]
        running[:], j, decay = 0.0, len(points) - 1, 0.0
        while j >= 0 and points[j, _COUNT] == n:
            j -= 1
        for at in range(n - 1, -1, -1):
            item = items[row, slots[row, at] >> 1]
            for c in range(d):
                running[c] = running[c] * decay + item[c]
            decay = decays[at]
            while j >= 0 and points[j, _COUNT] == at:
                _meet(running, points[j, _FROM_HIGH], points[j, _HIGH_SHARE], j, sums, means)
                j -= 1
        for j in range(k):
            for c in range(d):
                result[row, j, c] = sums[j, c]


@inlined
def _meet(running: Array, factor: float, share: float, j: int, sums: Array, means: Array) -> None:
    """Take a running sum into the positions on both sides of threshold j."""
    before, after, mean = sums[j], sums[j + 1], means[j]
    for c in range(len(running)):
        before[c] += factor * running[c]
    for c in range(len(running)):
        after[c] -= factor * running[c]
    for c in range(len(running)):
        mean[c] += share * running[c]


@reordering_kernel
def _gradient(
    start: int, stop: int, grad: Array, items: Array, slots: Array, all_decays: Array,
    all_points: Array, all_means: Array, temperature: float, result: Array,
) -> None:  # fmt: skip
    n, (_, k, d), count = items.shape[1], grad.shape, all_points.shape[1]
    incoming, running = np.zeros((k + 1, d)), np.empty(d)
    steps, pulls, from_above = np.empty((count, d)), np.empty(count), np.empty(n)
    for row in range(start, stop):
        decays, points, means = all_decays[row], all_points[row], all_means[row]
        for j in range(k):
            for c in range(d):
                incoming[j, c] = grad[row, j, c]
        for j in range(count):
            pull = 0.0
            for c in range(d):
                steps[j, c] = step = incoming[j, c] - incoming[j + 1, c]
                pull += step * means[j, c]
            pulls[j] = pull

        # The thresholds above an item, and then those below it.
        reached, j, pull, decay = int(points[count - 1, _COUNT]), count - 1, 0.0, 0.0
        running[:] = 0.0
        for at in range(reached - 1, -1, -1):
            item, out = items[row, slots[row, at] >> 1], result[row, slots[row, at] >> 1]
            pull, dot = pull * decay, 0.0
            for c in range(d):
                running[c] *= decay
            while j >= 0 and points[j, _COUNT] == at + 1:
                factor = points[j, _FROM_LOW]
                for c in range(d):
                    running[c] += factor * steps[j, c]
                pull, j = pull + factor * pulls[j], j - 1
            for c in range(d):
                out[c] = -running[c]
                dot += running[c] * item[c]
            from_above[at], decay = pull - dot, decays[at]
        running[:], j, pull = 0.0, 0, 0.0
        for at in range(n):
            item, out = items[row, slots[row, at] >> 1], result[row, slots[row, at] >> 1]
            decay = decays[at]
            pull, dot = pull * decay, 0.0
            for c in range(d):
                running[c] *= decay
            while j < count and points[j, _COUNT] == at:
                factor = points[j, _FROM_HIGH]
                for c in range(d):
                    running[c] += factor * steps[j, c]
                pull, j = pull + factor * pulls[j], j + 1
            if at >= reached:
                from_above[at], out[:] = 0.0, 0.0
            own = incoming[j]
            for c in range(d):
                out[c] += own[c] + running[c]
                dot += running[c] * item[c]
            out[d] = (from_above[at] + pull - dot) / temperature
