"""The formulas of sortcore.lap_sum.definition and their gradients on a CPU, for sorted lists.

A decay is exp(-gap / temperature) for the gap below a sorted item. ``below`` and ``above`` are
the sums p and q at each sorted item, with its own term of 1. Every gradient is one more pair of
such running sums, with other terms.
"""

import math

import numpy as np
from numpy import uint64

from sortcore._runtime.cpu import Array, inlined, kernel

_ONE = uint64(1)
_FAR = np.finfo(np.float64).max / 8


@kernel
def _running_sums(decays: Array, upward: Array, downward: Array, n: int) -> None:
    """Turn the terms in `upward` and `downward` into their decaying sums, from either end."""
    up, down, decay_above = 0.0, 0.0, 0.0
    for low in range(uint64(n)):
        high = uint64(n) - _ONE - low
        upward[low] = up = upward[low] + decays[low] * up
        downward[high] = down = downward[high] + decay_above * down
        decay_above = decays[high]


@kernel
def _sums_of_ones(decays: Array, below: Array, above: Array, n: int) -> None:
    for at in range(n):
        below[at] = above[at] = 1.0
    _running_sums(decays, below, above, n)


@kernel
def rank(start: int, stop: int, lengths: Array, slots: Array, kept: Array, result: Array) -> None:
    below, above = np.empty(slots.shape[1]), np.empty(slots.shape[1])
    for row in range(start, stop):
        n = lengths[row] if len(lengths) else slots.shape[1]
        _sums_of_ones(kept[0, row], below, above, n)
        order, out = slots[row], result[row]
        for at in range(n):
            out[uint64(order[at] >> 1)] = at + 1 + (above[at] - below[at]) / 2


@kernel
def rank_gradient(
    start: int, stop: int, grad: Array, lengths: Array, slots: Array, kept: Array, result: Array,
    temperature: float,
) -> None:  # fmt: skip
    """Two items pull each other by their difference in `grad`, decayed by their distance."""
    own, from_below = np.empty(slots.shape[1]), np.empty(slots.shape[1])
    scale = 0.5 / temperature
    for row in range(start, stop):
        n = lengths[row] if len(lengths) else slots.shape[1]
        decays, order, incoming, out = kept[0, row], slots[row], grad[row], result[row]
        # The sums leave out the item itself, or a weak pull would be lost beside its own term.
        weight, total = 0.0, 0.0
        for at in range(n):
            own[at] = value = incoming[uint64(order[at] >> 1)]
            weight, total = weight * decays[at], total * decays[at]
            from_below[at] = value * weight - total
            weight, total = weight + 1, total + value
        weight, total = 0.0, 0.0
        for step in range(n):
            back = uint64(n - 1 - step)
            from_above = own[back] * weight - total
            out[uint64(order[back] >> 1)] = (from_below[back] + from_above) * scale
            weight, total = (weight + 1) * decays[back], (total + own[back]) * decays[back]


# The two helpers take numbers alone. Numba would count references to arrays at every call.


@inlined
def _threshold(
    excess: float, low: float, high: float, below: float, above: float, decay: float,
    temperature: float,
) -> tuple[float, float, float, float]:  # fmt: skip
    """Where S reaches a level that lies `excess` above the number of items below that point.

    It is given the neighbours' values and sums, and the decay between them, or 0 at an end.

    Returns:
        The point's anchor and offset, and the terms with which its gradient enters the running
        sums at the lower neighbour and at the higher.
    """
    if excess == 0:
        gap = min((high - low) / temperature, _FAR)
        return low, (gap + math.log(below / above)) / 2, 0.5 / below, 0.5 / above
    product = below * above * decay
    root = math.sqrt(excess * excess + product)
    larger, is_high = abs(excess) + root, excess > 0
    lesser_share = product / (2 * root * larger)
    low_share = lesser_share if is_high else 1 - lesser_share
    offset = math.log((larger if is_high else below) / (above if is_high else larger))
    return high if is_high else low, offset, low_share / below, (1 - low_share) / above


@inlined
def _neighbours(m: int, n: int) -> tuple[uint64, uint64]:
    """The items on either side of a point that has `m` of the `n` below it."""
    return uint64(max(m - 1, 0)), uint64(min(m, n - 1))


@kernel
def values(
    start: int, stop: int, grad: Array, lengths: Array, slots: Array, kept: Array, result: Array,
    temperature: float, wants_gradient: bool,
) -> None:  # fmt: skip
    """Write the sorted values, or else their gradient."""
    width = slots.shape[1]
    below, above, upward, downward = (
        np.empty(width),
        np.empty(width),
        np.empty(width),
        np.empty(width),
    )
    for row in range(start, stop):
        n = lengths[row] if len(lengths) else width
        decays, ascending, order, out = kept[0, row], kept[1, row], slots[row], result[row]
        _sums_of_ones(decays, below, above, n)
        for at in range(n):
            upward[at] = downward[at] = 0.0
        m = 0
        for at in range(n):
            while m < n and m + (above[uint64(m)] - below[uint64(m)]) / 2 < at:
                m += 1
            low, high = _neighbours(m, n)
            anchor, offset, to_low, to_high = _threshold(
                at + 0.5 - m, ascending[low], ascending[high], below[low], above[high],
                decays[high] if m < n else 0.0, temperature,
            )  # fmt: skip
            if wants_gradient:
                downward[low] += grad[row, at] * to_low
                upward[high] += grad[row, at] * to_high
            else:
                out[at] = anchor + offset * temperature
        if wants_gradient:
            _running_sums(decays, upward, downward, n)
            for at in range(n):
                out[uint64(order[at] >> 1)] = upward[at] + downward[at]


@kernel
def thresholds(ascending: Array, decays: Array, temperature: float, points: Array) -> None:
    """Describe those of the levels 1, 2, ... as ``mixtures`` needs them."""
    n, m = len(ascending), 0
    below, above = np.empty(n), np.empty(n)
    _sums_of_ones(decays, below, above, n)
    for at in range(len(points)):
        while m < n and m - 0.5 + (above[uint64(m)] - below[uint64(m)]) / 2 < at:
            m += 1
        low, high = _neighbours(m, n)
        anchor, offset, to_low, to_high = _threshold(
            at + 1.0 - m, ascending[low], ascending[high], below[low], above[high],
            decays[high] if m < n else 0.0, temperature,
        )  # fmt: skip
        from_low = math.exp((ascending[low] - anchor) / temperature - offset) / 2 if m else 0.0
        from_high = (
            math.exp((anchor - ascending[high]) / temperature + offset) / 2 if m < n else 0.0
        )
        points[at, 0], points[at, 1], points[at, 2] = m, from_low, from_high
        points[at, 3], points[at, 4] = to_low, to_high


@kernel
def loss(
    x: Array, lengths: Array, rows: Array, ascending: Array, all_decays: Array, slots: Array,
    sorted_keys: Array, key_slots: Array, temperature: float, stable: bool, losses: Array,
    grad: Array,
) -> None:  # fmt: skip
    """Write each list's loss and gradient. It walks the stretches of equal keys."""
    width = x.shape[1]
    below, above, upward, downward = (
        np.empty(width),
        np.empty(width),
        np.empty(width),
        np.empty(width),
    )
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else width
        values, decays, keys = ascending[own], all_decays[own], sorted_keys[own]
        scores, true_order, order, out = x[row], key_slots[row], slots[row], grad[row]
        _sums_of_ones(decays, below, above, n)
        for at in range(n):
            upward[at] = downward[at] = 0.0
        factor = 1 / max(n, 1) / temperature
        total, product = 0.0, 1.0  # Multiplying likelihoods saves most of the logarithms.
        # A stretch lies between the threshold found last, or -inf, and the next one, or inf.
        first, m, low, high = 0, 0, uint64(0), uint64(0)
        anchor, offset, to_low, to_high = 0.0, 0.0, 0.0, 0.0
        while first < n:
            stop = first + 1
            while not stable and stop < n and keys[uint64(stop)] == keys[uint64(first)]:
                stop += 1
            low_anchor, low_offset, last = anchor, offset, (low, high, to_low, to_high)
            if stop < n:
                while m < n and m + 0.5 + (above[uint64(m)] - below[uint64(m)]) / 2 < stop:
                    m += 1
                low, high = _neighbours(m, n)
                anchor, offset, to_low, to_high = _threshold(
                    float(stop - m), values[low], values[high], below[low], above[high],
                    decays[high] if m < n else 0.0, temperature,
                )  # fmt: skip
            covered = 1.0
            if first > 0 and stop < n:
                covered = -math.expm1((low_anchor - anchor) / temperature + (low_offset - offset))
            widening, low_pull, pull = (1 - covered) / covered, 0.0, 0.0
            for at in range(first, stop):
                item = uint64(true_order[uint64(at)] >> 1)
                u = (low_anchor - scores[item]) / temperature + low_offset if first else -math.inf
                v = (anchor - scores[item]) / temperature + offset if stop < n else math.inf
                if u < 0 < v:
                    left, right = math.expm1(u), math.expm1(-v)
                    weight = -(left + right)
                    by_u, by_v = -(left + 1) / weight, (right + 1) / weight
                else:
                    weight, is_ahead = covered, 1.0 if v <= 0 else 0.0
                    total += min(min(v, -u), 0.0)
                    by_u, by_v = is_ahead - 1 - widening, is_ahead + widening
                product *= weight / 2
                if product < 1e-200:
                    total, product = total + math.log(product), 1.0
                out[item] = (by_u + by_v) * factor
                low_pull, pull = low_pull - by_u, pull - by_v
            downward[last[0]] += low_pull * last[2]
            upward[last[1]] += low_pull * last[3]
            downward[low] += pull * to_low
            upward[high] += pull * to_high
            first = stop
        losses[row] = (0.0 - (total + math.log(product))) / max(n, 1)
        _running_sums(decays, upward, downward, n)
        for at in range(n):
            out[uint64(order[at] >> 1)] += (upward[at] + downward[at]) * factor
