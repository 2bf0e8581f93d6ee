"""Standard scores and their gradient on a CPU.

Most lists take the way of ``scale_linear_cpu``. The others are sorted, and their gaps are walked.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from numpy import uint64
from torch import Tensor

from sortcore._lists import scale_linear_cpu as linear
from sortcore._lists import sorting_cpu
from sortcore._lists.packing_cpu import Packing
from sortcore._runtime.cpu import Array, array_of, kernel, run_in_threads

_NANOSECONDS_AN_ITEM = 3


@dataclass
class _State:
    packing: Packing
    lists: Array
    limits: Any
    stretches: Array
    facts: Array
    tails: dict[int, list[linear.Tail]] = field(default_factory=dict)  # by row
    # For some rows that were sorted: their slots; each gap's size in halves of scores, and its
    # weight in the spread; each list's spread, and the factor of its gradient; and its middle.
    walked: list[tuple[Array, tuple[Array, ...]]] = field(default_factory=list)


def forward(call: Any, x: Tensor, limits: Any) -> tuple[Tensor, _State]:
    """The result of ``StandardScores``, and what ``backward`` needs."""
    packing, (batch, n), stretches = Packing(call.mask), x.shape, np.empty(len(x))
    # A copy, so that the caller may change x before the backward pass.
    lists, lengths, numbers = packing.pack(array_of(x)).copy(), packing.lengths, tuple(limits)
    stretches[:] = array_of(call.stretch)[:, 0] if torch.is_tensor(call.stretch) else call.stretch
    facts, scores = np.zeros((batch, linear.FACTS)), np.empty_like(lists)
    state = _State(packing, lists, limits, stretches, facts)
    way_back = np.zeros((batch, n + 1 if call.way_back else 0), lists.dtype)

    def work(start: int, stop: int) -> None:
        for rows in sorting_cpu.spans(start, stop, n):
            if n >= limits.long and not call.way_back:
                _measure_each(state, rows)
            else:
                ascending = sorting_cpu.values(lists[rows], lengths[rows])
                linear.measure_sorted(ascending, lengths[rows], numbers, facts[rows])
            left = linear.standardize(
                rows.start, rows.stop, lists, lengths, facts, stretches, scores, way_back
            )
            if len(left):
                scores[left], way_back[left] = _by_walking(state, left, way_back[left])

    run_in_threads(work, batch, n * _NANOSECONDS_AN_ITEM)
    for row, tails in state.tails.items():
        for tail in tails:
            linear.shorten(
                tail, facts[row, linear.SPREAD], limits.knee, stretches[row], scores[row]
            )
    scores = packing.unpack(scores, "scores")
    return torch.from_numpy(np.hstack([scores, way_back]) if call.way_back else scores), state


def _measure_each(state: _State, rows: slice) -> None:
    lengths = state.packing.lengths
    for row in range(rows.start, rows.stop):
        values = state.lists[row, : lengths[row] if len(lengths) else None]
        if len(values) >= state.limits.long and (
            tails := linear.measure_long(values, state.limits, state.facts[row])
        ):
            state.tails[row] = tails


def _by_walking(state: _State, rows: Array, way_back: Array) -> tuple[Array, Array]:
    lists, lengths, own = state.lists[rows], state.packing.lengths, np.arange(len(rows))
    lengths, slots = lengths[rows] if len(lengths) else lengths, np.empty(lists.shape, np.int32)
    kept = lengths, slots, np.empty((2, *lists.shape)), np.ones((len(rows), 2)), np.empty_like(rows)
    ascending, scores = sorting_cpu.sort(lists, lengths, own, slots), np.zeros_like(lists)
    _standardize(ascending, own, *kept, tuple(state.limits), scores, way_back)
    kept[3][:, 1] *= state.stretches[rows]
    state.walked.append((rows, kept))
    return scores * state.stretches[rows, None], way_back


def backward(grad: Tensor, state: _State) -> Tensor:
    """The gradient at the lists, given ``grad`` at the result of ``forward``."""
    (batch, n), whole, knee = state.lists.shape, array_of(grad), state.limits.knee
    of_scores, of_way_back = (np.ascontiguousarray(x) for x in (whole[:, :n], whole[:, n:]))
    of_scores, further, of_tails = state.packing.pack(of_scores), np.zeros((batch, 2)), []
    if of_way_back.size:
        further[:, 0] = of_way_back[:, -1]
        ends = state.packing.lengths[:, None] if len(state.packing.lengths) else n
        further[:, 1] = of_way_back[:, :-1].sum(1, np.float64, where=np.arange(n) < ends)
    of_scores = of_scores.copy() if state.tails else of_scores
    for row, tails in state.tails.items():
        for tail in tails:
            how = state.facts[row, linear.SPREAD], knee, state.stretches[row]
            of_items, of_spread = linear.take_tail(tail, *how, of_scores[row])
            further[row, 0] += of_spread
            of_tails.append((row, tail.items, of_items))

    out = np.empty_like(of_scores)
    arguments = state.lists, state.packing.lengths, state.facts, state.stretches, further, out
    run_in_threads(linear.gradient, batch, n, of_scores, *arguments)
    for row, items, of_items in of_tails:
        out[row, items] += of_items
    for rows, kept in state.walked:
        own = of_scores[rows]  # Each list is read before its gradient is written there.
        _gradient(0, len(rows), own, of_way_back[rows], *kept, knee, own)
        out[rows] = own
    return torch.from_numpy(state.packing.unpack(out, "gradient"))


@kernel
def _weigh(gaps: Array, weights: Array, limits: Any) -> tuple[float, int, float]:
    """Write each gap's slope in the spread. Return it, the middle, and how many gaps count."""
    least, infinite, least_out, most_out, break_per_gap, least_break = limits[:6]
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
        _walk(gaps, spread, middles[row], limits[6], standard)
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
