"""The entropic projection and its gradient on a CPU, for lists that are already sorted.

A block is held as a sum of exponentials taken relative to its last position, where the list is
largest, so that none overflows. The grid's sum over a block has a closed form.
"""

import math

import numpy as np
from numpy import uint64

from sortcore._runtime.cpu import Array, kernel

_ONE = uint64(1)


@kernel
def rank(
    all_steps: Array, lengths: Array, rows: Array, slots: Array, result: Array, kept: Array
) -> None:
    """Each block shares out its ranks by softmax. Also marks the blocks' ends in `slots`.

    A step is exp(-gap) between neighbours, and a decay the product of a block's steps, so pooling
    only multiplies. `kept` gets the ranks in sorted order.
    """
    width = all_steps.shape[1]
    sums, decays, weights = np.empty(width + 1), np.empty(width + 1), np.empty(width + 1)
    stops = np.empty(width + 1, np.int32)
    # Nothing pools with this empty block, so the stack needs no test for its bottom.
    sums[0], decays[0], weights[0], stops[0] = 0.0, 0.0, 1.0, 0
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else width
        if n == 0:
            continue
        steps, order, out, in_order = all_steps[own], slots[row], result[row], kept[row]
        # The newest block stays in registers, and so does the one below it.
        top, total, decay, ranks = uint64(0), 1.0, 0.0, 1.0
        low_total, low_ranks = 0.0, 1.0
        own_rank = 1.0
        for at in range(_ONE, uint64(n)):
            step, own_rank = steps[at], own_rank + 1
            carried = total * step
            if ranks < carried * own_rank:
                total, decay, ranks = carried + 1, decay * step, ranks + own_rank
                while total * low_ranks < low_total * decay * ranks:
                    total, ranks = total + low_total * decay, ranks + low_ranks
                    decay *= decays[top]
                    top -= _ONE
                    low_total, low_ranks = sums[top], weights[top]
            else:
                top += _ONE
                sums[top], decays[top], weights[top], stops[top] = total, decay, ranks, at
                low_total, low_ranks = total, ranks
                total, decay, ranks = 1.0, step, own_rank
        top += _ONE
        sums[top], weights[top], stops[top] = total, ranks, n
        for block in range(_ONE, top + _ONE):
            place, value = uint64(stops[block]), weights[block] / sums[block]
            order[place - _ONE] += 1
            for _ in range(stops[block] - stops[block - _ONE]):
                place -= _ONE
                out[uint64(order[place] >> 1)] = in_order[place] = value
                value *= steps[place]


@kernel
def sort(
    ascending: Array, lengths: Array, rows: Array, slots: Array, result: Array, kept: Array,
    strength: float,
) -> None:  # fmt: skip
    """Each block becomes evenly spaced, keeping its log-sum-exp. Also marks its end in `slots`.

    `kept` gets the sorted list.
    """
    width = ascending.shape[1]
    # A block's lift is how far its last value rises.
    sums, lifts, edges = np.empty(width), np.empty(width), np.zeros(width + 1, np.int32)
    first_term = math.expm1(-1 / strength)
    for own, row in enumerate(rows):
        values = ascending[own]
        block = 0
        for at in range(lengths[row] if len(lengths) else width):
            total, lift, kept[row, at] = 1.0, 0.0, values[at]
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
    start: int, stop: int, grad: Array, lengths: Array, slots: Array, result: Array,
    strength: float, sorts: bool, kept: Array,
) -> None:  # fmt: skip
    """As for L2, with the softmax of a block's values in place of equal shares."""
    work = np.empty(grad.shape[1])
    for row in range(start, stop):
        n = uint64(lengths[row] if len(lengths) else grad.shape[1])
        if sorts:
            _sort_gradient(grad[row], slots[row], kept[row], result[row], n, work)
        else:
            _rank_gradient(grad[row], slots[row], kept[row], result[row], n, work, 1 / strength)


@kernel
def _sort_gradient(
    grad: Array, slots: Array, values: Array, result: Array, n: uint64, shares: Array
) -> None:
    first = uint64(0)
    for last in range(n):
        if not slots[last] & 1:
            continue
        all_shares, total = 0.0, 0.0
        for at in range(first, last + _ONE):
            shares[at] = math.exp(values[at] - np.float64(values[last])) if at < last else 1.0
            all_shares, total = all_shares + shares[at], total + grad[at]
        for at in range(first, last + _ONE):
            result[uint64(slots[at] >> 1)] = shares[at] * (total / all_shares)
        first = last + _ONE


@kernel
def _rank_gradient(
    grad: Array, slots: Array, ranks: Array, result: Array, n: uint64, own: Array, sharpness: float
) -> None:
    """The ranks are in proportion to the softmax, so they serve as its weights."""
    first = uint64(0)
    while first < n:
        # Relative to the block's first, so that a lone item gets exactly 0 at any sharpness.
        origin = np.float64(grad[uint64(slots[first] >> 1)])
        last, all_ranks, total, own[first] = first, np.float64(ranks[first]), 0.0, 0.0
        while not slots[last] & 1:
            last += _ONE
            own[last] = excess = grad[uint64(slots[last] >> 1)] - origin
            all_ranks, total = all_ranks + ranks[last], total + excess * ranks[last]
        mean, last = total / all_ranks, last + _ONE
        for at in range(first, last):
            result[uint64(slots[at] >> 1)] = ranks[at] * (own[at] - mean) * sharpness
        first = last
