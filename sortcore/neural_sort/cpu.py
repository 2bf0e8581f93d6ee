"""NeuralSort's loss and its gradient on a CPU, one position at a time and with no matrix.

In sorted order, position j's logit falls away on both sides of item j, so only the items within
reach of that one are visited.
"""

import math
from functools import partial

import numpy as np

from sortcore._lists import sorting_cpu
from sortcore._lists.long_lists import LongListKernel
from sortcore._lists.packing_cpu import Packing
from sortcore._runtime.cpu import Array, inlined, kernel, reordering_kernel, run_in_threads
from sortcore._runtime.exponential import decay


def forward(
    call: LongListKernel, x: Array, packing: Packing, slots: Array, kept: Array, out: Array
) -> None:
    """Fill in the loss of each list of x, (batch, n), and keep its gradient."""
    assert call.keys is not None
    lengths, sharpness = packing.lengths, min(1 / call.sharpness, 1e308)
    keys, key_slots = packing.pack(sorting_cpu.sortable(call.keys)), np.empty_like(slots)

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), x.shape[1]):
            ascending = sorting_cpu.sort(x, lengths, rows, slots)
            sorted_keys = sorting_cpu.sort(keys, lengths, rows, key_slots)
            _loss(
                lengths, rows, ascending, slots, sorted_keys, key_slots, sharpness,
                call.ties == "stable", out, kept[0],
            )  # fmt: skip

    run_in_threads(work, len(x), x.shape[1] * (x.shape[1] + 50))


@inlined
def _shortfall(own: tuple[float, ...], best: tuple[float, ...], j: int) -> float:
    """Each is an item's value and the two halves of its sum in ``_loss``."""
    return max((own[1] - best[1]) + (own[2] - best[2]) - 2 * j * (own[0] - best[0]), 0.0)


@partial(kernel, fastmath={"contract"})  # Reordered, the halves of a sum would cancel.
def _weigh(
    values: Array, sums: Array, errors: Array, best: tuple[float, ...], j: int, sharpness: float,
    weights: Array,
) -> None:  # fmt: skip
    for at in range(len(values)):
        shortfall = _shortfall((values[at], sums[at], errors[at]), best, j)
        weights[at] = shortfall * sharpness
    for at in range(len(values)):
        weights[at] = decay(weights[at])


@reordering_kernel
def _spend(weights: Array, slope: float, shares: Array, pulls: Array) -> float:
    """Add the weights' shares, and those times ``slope``. Return the weights' sum."""
    total = 0.0
    for at in range(len(weights)):
        total += weights[at]
    unit = 1 / total
    for at in range(len(weights)):
        shares[at] += weights[at] * unit
        pulls[at] += weights[at] * (unit * slope)
    return total


@kernel
def _loss(
    lengths: Array, rows: Array, ascending: Array, slots: Array, sorted_keys: Array,
    key_slots: Array, sharpness: float, stable: bool, losses: Array, grad: Array,
) -> None:  # fmt: skip
    width, reach = slots.shape[1], (24 if grad.itemsize == 4 else 45) / sharpness
    work, weights, places = (
        np.empty((9, width)),
        np.empty(width, grad.dtype),
        np.empty(width, np.int64),
    )
    sums, errors, shares, pulls = work[0], work[1], work[2], work[3]
    true, true_shares, true_pulls = work[4:7], work[7], work[8]  # in the order of the keys
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else width
        values, keys, order = ascending[own], sorted_keys[own], slots[row]
        losses[row], grad[row], work[:] = 0.0, 0.0, 0.0
        if n < 2 or (keys[0] == keys[n - 1] and not stable):
            continue
        # A running sum of each gap times 2m + 1, from the middle outwards and with its rounding
        # errors, so that no outlier takes the precision of the other items.
        for side in (-1, 1):
            for at in range(n // 2 + side, n if side > 0 else -1, side):
                term = (values[at] - values[at - side]) * (2 * at - side)
                sums[at] = total = sums[at - side] + term
                part = total - sums[at - side]
                errors[at] = errors[at - side] + (sums[at - side] - (total - part)) + (term - part)
        for at in range(n):
            places[order[at] >> 1] = at
        for at in range(n):
            place = places[key_slots[row, at] >> 1]
            true[0, at], true[1, at], true[2, at] = values[place], sums[place], errors[place]

        loss, low, high, first, stop = 0.0, 0, 0, 0, 0
        for j in range(n):
            best, slope = (values[j], sums[j], errors[j]), 2.0 * j + 1 - n
            while low < j and _shortfall((values[low], sums[low], errors[low]), best, j) > reach:
                low += 1
            high = max(high, j + 1)
            while (
                high < n and _shortfall((values[high], sums[high], errors[high]), best, j) < reach
            ):
                high += 1
            near = weights[: high - low]
            _weigh(values[low:high], sums[low:high], errors[low:high], best, j, sharpness, near)
            loss += math.log(_spend(near, slope, shares[low:high], pulls[low:high]))

            if j == stop:  # the items that may take this position
                first, stop = j, j + 1
                while not stable and stop < n and keys[stop] == keys[first]:
                    stop += 1
            least, nearest = math.inf, first
            for at in range(first, stop):
                shortfall = _shortfall((true[0, at], true[1, at], true[2, at]), best, j)
                least, nearest = (shortfall, at) if shortfall < least else (least, nearest)
            loss += least * sharpness
            if stop - first == 1:
                true_shares[j], true_pulls[j] = 1.0, slope
                continue
            allowed, leader = weights[: stop - first], true[:, nearest]
            own_values, own_sums, own_errors = true[0], true[1], true[2]
            _weigh(
                own_values[first:stop], own_sums[first:stop], own_errors[first:stop],
                (leader[0], leader[1], leader[2]), j, sharpness, allowed,
            )  # fmt: skip
            loss -= math.log(
                _spend(allowed, slope, true_shares[first:stop], true_pulls[first:stop])
            )
        losses[row] = loss / n

        for at in range(n):
            place = places[key_slots[row, at] >> 1]
            shares[place] -= true_shares[at]
            pulls[place] -= true_pulls[at]
        # An item's distance from another moves both their logits, and the shares sum to 0.
        first, below = 0, 0.0
        while first < n:
            stop, tied = first, 0.0
            while stop < n and values[stop] == values[first]:
                stop, tied = stop + 1, tied + shares[stop]
            for at in range(first, stop):
                distances = shares[at] * (first + stop - n) + 2 * below + tied
                grad[row, order[at] >> 1] = (pulls[at] - distances) * sharpness / n
            first, below = stop, below + tied
