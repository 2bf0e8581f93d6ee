"""The entropic projection and its gradient on a CPU, for lists that are already sorted.

A block is held as a sum of exponentials taken relative to its last position, where the list is
largest, so that none overflows. The grid's sum over a block has a closed form.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortcore.kernels.cpu import kernel

Array = NDArray[Any]


@kernel
def rank(ascending: Array, rows: Array, slots: Array, result: Array, strength: float) -> None:
    """Each block shares out its ranks by softmax. Also marks the blocks' ends in `slots`."""
    n = ascending.shape[1]
    # A step is exp(-gap) between neighbours, and a decay the product of a block's steps.
    # So pooling only multiplies, and a list needs one exponential an item.
    sums, decays, edges = np.empty(n), np.empty(n), np.zeros(n + 1, np.int32)
    for own, row in enumerate(rows):
        steps = ascending[own]  # Overwritten, from the end.
        for at in range(n - 1, 0, -1):
            steps[at] = math.exp((steps[at - 1] - steps[at]) / strength)
        steps[0] = 0.0
        block = 0
        for at in range(n):
            total, decay, ranks = 1.0, steps[at], at + 1.0
            while block > 0:
                low_total = sums[block - 1] * decay
                low_ranks = _sum_of_ranks(edges[block - 1], edges[block])
                if not total * low_ranks < low_total * ranks:
                    break
                block -= 1
                total, decay, ranks = total + low_total, decay * decays[block], ranks + low_ranks
            sums[block], decays[block], edges[block + 1] = total, decay, at + 1
            block += 1
        for index in range(block):
            first, stop = edges[index], edges[index + 1]
            slots[row, stop - 1] += 1
            value = _sum_of_ranks(first, stop) / sums[index]
            for at in range(stop - 1, first - 1, -1):
                result[row, slots[row, at] >> 1] = value
                value *= steps[at]


@kernel
def _sum_of_ranks(first: int, stop: int) -> float:
    return (stop - first) * (stop + 1.0 + first) / 2


@kernel
def sort(ascending: Array, rows: Array, slots: Array, result: Array, strength: float) -> None:
    """Each block becomes evenly spaced, keeping its log-sum-exp. Also marks its end in `slots`."""
    n = ascending.shape[1]
    # A block's lift is how far its last value rises.
    sums, lifts, edges = np.empty(n), np.empty(n), np.zeros(n + 1, np.int32)
    first_term = math.expm1(-1 / strength)
    for own, row in enumerate(rows):
        values = ascending[own]
        block = 0
        for at in range(n):
            total, lift = 1.0, 0.0
            while block > 0:
                gap = values[at] - values[edges[block] - 1]
                if not (at + 1 - edges[block]) / strength < gap + lift - lifts[block - 1]:
                    break
                block -= 1
                total += sums[block] * math.exp(-gap)
                geometric_sum = math.expm1((edges[block] - at - 1) / strength) / first_term
                lift = math.log(total / geometric_sum)
            sums[block], lifts[block], edges[block + 1] = total, lift, at + 1
            block += 1
        for index in range(block):
            last = edges[index + 1] - 1
            slots[row, last] += 1
            for at in range(edges[index], last + 1):
                result[row, at] = values[last] + (lifts[index] - (last - at) / strength)


@kernel
def gradient(
    start: int,
    stop: int,
    grad: Array,
    slots: Array,
    result: Array,
    x: Array,
    strength: float,
    sorts: bool,
) -> None:
    """As for L2, with the softmax of a block's values in place of equal shares."""
    n = x.shape[1]
    shares = np.empty(n)
    scale = 1.0 if sorts else strength
    for row in range(start, stop):
        first = 0
        for last in range(n):
            if not slots[row, last] & 1:
                continue
            top = np.float64(x[row, slots[row, last] >> 1])
            all_shares, total = 0.0, 0.0
            for at in range(first, last + 1):
                item = slots[row, at] >> 1
                shares[at] = math.exp((x[row, item] - top) / scale) if at < last else 1.0
                all_shares += shares[at]
                total += grad[row, at] if sorts else grad[row, item] * shares[at]
            mean, top_rank = total / all_shares, _sum_of_ranks(first, last + 1) / all_shares
            for at in range(first, last + 1):
                item = slots[row, at] >> 1
                slope = mean if sorts else top_rank * (grad[row, item] - mean) / strength
                result[row, item] = shares[at] * slope
            first = last + 1
