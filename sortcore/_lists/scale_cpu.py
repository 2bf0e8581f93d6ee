"""Standard scores and their gradient on a CPU: a sort, and then a few passes over the gaps."""

import math
from typing import Any

import numpy as np
import torch
from numpy import uint64
from torch import Tensor

from sortcore._lists import sorting_cpu
from sortcore._lists.packing_cpu import Packing
from sortcore._runtime.cpu import Array, array_of, kernel, run_in_threads

_NANOSECONDS_AN_ITEM = 8


def forward(call: Any, x: Tensor, limits: Any) -> tuple[Tensor, Any]:
    """The result of ``StandardScores``, and the arguments that ``backward`` needs."""
    packing, (batch, n) = Packing(call.mask), x.shape
    lists = packing.pack(array_of(x))
    slots, scores = np.empty(lists.shape, np.int32), np.empty_like(lists)
    way_back = np.zeros((batch, n + 1 if call.way_back else 0), lists.dtype)
    # For each gap: its size in halves of scores, and its weight in the spread.
    # For each list: its spread, and the factor by which its gradient is damped.
    kept, spreads = np.empty((2, batch, n)), np.ones((batch, 2))
    state = packing.lengths, slots, kept, spreads, np.empty(batch, np.int64)

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.chunks(np.arange(start, stop), n):
            ascending = sorting_cpu.sort(lists, packing.lengths, rows, slots)
            _standardize(ascending, rows, *state, tuple(limits), scores, way_back)

    run_in_threads(work, batch, n * _NANOSECONDS_AN_ITEM)
    scores = packing.unpack(scores, "scores")
    result = np.hstack([scores, way_back]) if call.way_back else scores
    return torch.from_numpy(result), (packing, limits.knee, state)


def backward(grad: Tensor, packing: Packing, knee: float, state: tuple[Array, ...]) -> Tensor:
    """The gradient at the lists, given ``grad`` at the result of ``forward``."""
    (batch, n), whole = state[1].shape, array_of(grad)
    of_scores, of_way_back = (np.ascontiguousarray(x) for x in (whole[:, :n], whole[:, n:]))
    out = np.empty_like(of_scores)
    arguments = packing.pack(of_scores), of_way_back, *state, knee, out
    run_in_threads(_gradient, batch, n * _NANOSECONDS_AN_ITEM, *arguments)
    return torch.from_numpy(packing.unpack(out, "gradient"))


@kernel
def _weigh(gaps: Array, weights: Array, limits: Any) -> tuple[float, int, float]:
    """Write each gap's slope in the spread. Return it, the middle, and how many gaps count."""
    least, infinite, least_out, most_out, break_per_gap, least_break, _ = limits
    count, largest = 0, 0.0
    for gap in gaps:
        count += (gap > 0) & (gap < infinite)
        largest = max(largest, gap)
    factor, small = max(break_per_gap * count, least_break), 0
    for gap in gaps:
        small += (gap > 0) & (gap * factor < largest)
    widest = infinite
    if 2 * small >= count > 0:  # Only then can there be a break, so the median is rarely sought.
        widest = np.sort(gaps[(gaps > 0) & (gaps < infinite)])[(count - 1) // 2] * factor
    spread, trusted, seen, middle, share = 0.0, 0.0, 0, 0, 1 / (count + 1)
    outer = min(max(share, least_out), most_out)
    unit = 1 / (0.8 * (1 - 2 * outer) ** 2.7)
    for at in range(len(gaps)):
        gap = gaps[at]
        trust = 0.0 if gap >= infinite else 1.0 if gap <= widest else (widest / gap) ** 2
        counts = (gap > 0) & (gap < infinite)
        seen += counts
        trusted += trust * counts
        twice_below = 2 * seen + 1 - counts
        middle += twice_below <= count
        nearer_end = min(twice_below, 2 * count + 2 - twice_below) * share / 2
        weights[at] = max(nearer_end - outer, 0.0) * trust * unit
        spread += weights[at] * gap
    if trusted <= 1.0001 or spread <= least:
        weights[:] = 0.0
    return spread if spread > least else 0.5, middle, trusted


@kernel
def _walk(gaps: Array, spread: float, middle: int, knee: float, ascending: Array) -> None:
    """Write the sorted standard scores."""
    total, unit, bend = 0.0, 1 / spread, knee * spread
    ascending[0] = 0.0
    for at in range(len(gaps)):
        gap = gaps[at]
        total += gap * unit if gap <= bend else knee * (1 + math.log(gap) - math.log(bend))
        ascending[at + 1] = total
    centre = ascending[middle]
    for at in range(len(gaps) + 1):
        ascending[at] -= centre


@kernel
def _standardize(
    ascending: Array, rows: Array, lengths: Array, slots: Array, kept: Array, spreads: Array,
    middles: Array, limits: Any, scores: Array, way_back: Array,
) -> None:  # fmt: skip
    standard = np.empty(slots.shape[1])
    for own, row in enumerate(rows):
        n = lengths[row] if len(lengths) else slots.shape[1]
        values, order, out = ascending[own], slots[row], scores[row]
        gaps = kept[0, row, : max(n - 1, 0)]
        for at in range(n - 1):
            gaps[at] = values[at + 1] / 2 - values[at] / 2
        spread, middles[row], trusted = _weigh(gaps, kept[1, row], limits)
        spreads[row, 0] = spread
        if n and trusted < 2 and not way_back.shape[1]:
            spreads[row, 1] = min(spread / abs(values[middles[row]] / 2), 1.0)
        _walk(gaps, spread, middles[row], limits[-1], standard)
        for at in range(n):
            out[uint64(order[at] >> 1)] = standard[at]
        if way_back.shape[1]:
            way_back[row, -1] = spread
            for at in range(n):
                way_back[row, at] = values[at] / 2 - spread * standard[at]


@kernel
def _gradient(
    start: int, stop: int, of_scores: Array, of_way_back: Array, lengths: Array, slots: Array,
    kept: Array, spreads: Array, middles: Array, knee: float, result: Array,
) -> None:  # fmt: skip
    pulls, standard = np.empty(slots.shape[1]), np.empty(slots.shape[1])
    for row in range(start, stop):
        n = lengths[row] if len(lengths) else slots.shape[1]
        gaps, weights, order = kept[0, row, : max(n - 1, 0)], kept[1, row], slots[row]
        spread, back, out, of_spread = spreads[row, 0], of_way_back[row], result[row], 0.0
        for at in range(n):
            pulls[at] = of_scores[row, uint64(order[at] >> 1)] * spreads[row, 1]
        if len(back):
            _walk(gaps, spread, middles[row], knee, standard)
            of_spread = back[-1]
            for at in range(n):
                pulls[at] -= spread * back[at]
                of_spread -= standard[at] * back[at]
        # A gap moves the items on its far side from the middle. `pulls` becomes the gaps' gradient.
        below, above, unit, bend = 0.0, 0.0, 1 / spread, knee * spread
        for at in range(middles[row]):
            pulls[at] = below = below - pulls[at]
        for at in range(n - 1, middles[row], -1):
            standard[at - 1] = above = above + pulls[at]
        for at in range(n - 1):
            pull, gap = pulls[at] if at < middles[row] else standard[at], gaps[at]
            of_spread -= pull * min(gap * unit, knee) * unit
            pulls[at] = pull * (unit if gap <= bend else knee / gap)
        lower = 0.0
        for at in range(n):
            upper = pulls[at] + weights[at] * of_spread if at < n - 1 else 0.0
            out[uint64(order[at] >> 1)] = (lower - upper + (back[at] if len(back) else 0.0)) / 2
            lower = upper
