"""Standard scores on a CPU for the usual lists, on which they are linear in the scores.

Without ties or breaks, the spread is the mean distance from the median, less the outermost items.
So it needs three order statistics, and an item's value tells its part in it. A short list finds
those by sorting its values, which is far quicker than finding their order, and a long one by
selection.
"""

from typing import Any, NamedTuple

import numpy as np

from sortcore._lists import sampling_cpu
from sortcore._runtime.cpu import Array, inlined, kernel, reordering_kernel, strict_kernel

# A list's facts. The spread is that of half the scores, and 0 if the list is not of this kind.
# An edge is the lowest item that counts, the median, or the highest. Each has its slope in the
# spread, which is minus or plus BAND for the items between them.
SPREAD, BAND, MEDIANS, EDGES, SLOPES, FACTS = 0, 1, 2, 3, 6, 9


class Tail(NamedTuple):
    """The items from a gap that is shortened to one end of a long list, and the gaps between."""

    items: Array
    gaps: Array
    side: int


@strict_kernel
def _half_difference(value: float, origin: float) -> float:
    """Apart from its callers, whose freedom to reorder would subtract the origins last."""
    return np.float64(value) * 0.5 - origin * 0.5


@inlined
def _left_out(n: int, limits: Any) -> float:
    return float(min(max(1.0, limits[2] * n), limits[3] * n))


@inlined
def _weight(gap: int, n: int, left_out: float) -> float:
    """Of the gap above that position, in units of BAND."""
    return max(min(gap + 1, n - 1 - gap) - left_out, 0.0)


@reordering_kernel
def _distances(values: Array, median: float) -> float:
    total = 0.0
    for at in range(len(values)):
        total += abs(_half_difference(values[at], median))
    return total


@reordering_kernel
def _count(values: Array, edge: float) -> tuple[int, int]:
    below, up_to = np.int32(0), np.int32(0)
    for at in range(len(values)):
        below, up_to = np.int32(below + (values[at] < edge)), np.int32(up_to + (values[at] <= edge))
    return int(below), int(up_to)


@inlined
def _describe(values: Array, limits: Any, band: float, facts: Array, has_ties: bool) -> None:
    """``values`` need only have the three edges in their sorted places."""
    n = len(values)
    left_out = _left_out(n, limits)
    low, middle = int(left_out), (n - 1) // 2
    median, facts[BAND] = np.float64(values[middle]), band
    outer = _half_difference(values[n - 1 - low], np.float64(values[low]))
    inner = _distances(values[low + 1 : n - 1 - low], median)
    facts[SPREAD] = band * (inner + outer * _weight(low, n, left_out))
    for edge, place in enumerate((low, middle, n - 1 - low)):
        first, stop = _count(values, values[place]) if has_ties else (place, place + 1)
        rise = _weight(first - 1, n, left_out) - _weight(stop - 1, n, left_out)
        facts[EDGES + edge], facts[SLOPES + edge] = values[place], band * rise / (stop - first)
        if edge == 1:
            facts[MEDIANS] = stop - first


@inlined
def _band(n: int, limits: Any) -> float:
    return float(1 / (0.8 * n * (1 - 2 * _left_out(n, limits) / n) ** 2.7))


@reordering_kernel
def _are_even(values: Array, widest: float, factor: float) -> bool:
    """Whether no gap is 0 or over ``widest``, and too few are so small as to allow a break."""
    odd, small, least = 0, 0, widest / factor
    for at in range(len(values) - 1):
        gap = _half_difference(values[at + 1], np.float64(values[at]))
        odd, small = odd + ((gap <= 0) | (gap > widest)), small + (gap < least)
    return odd == 0 and 2 * small < len(values) - 1


@kernel
def measure_sorted(ascending: Array, lengths: Array, limits: Any, facts: Array) -> None:
    last, band = 0, 0.0
    for row in range(len(ascending)):
        n = lengths[row] if len(lengths) else ascending.shape[1]
        if n < 4:
            continue
        if n != last:
            last, band = n, _band(n, limits)
        values = ascending[row, :n]
        _describe(values, limits, band, facts[row], False)
        spread, factor = facts[row, SPREAD], max(limits[4] * (n - 1), limits[5])
        in_range = limits[0] < spread < limits[1] / limits[6]
        if not (in_range and _are_even(values, limits[6] * spread, factor)):
            facts[row, SPREAD] = 0.0


@kernel
def _describe_long(values: Array, limits: Any, facts: Array) -> None:
    _describe(values, limits, _band(len(values), limits), facts, True)


def measure_long(values: Array, limits: Any, facts: Array) -> list[Tail]:
    """Fill in the facts if the list is smooth, and return the tails that are to be shortened."""
    n, arranged = len(values), values.copy()
    low, middle = n // 32, (n - 1) // 2
    # With such margins, a sample does not pass for smooth unless its list is.
    sampled = sampling_cpu.sorted_sample(values) / 2
    steps = np.diff(sampled[:: sampling_cpu.SIZE // 256][4:-3])
    is_selected = _are_smooth(steps, limits.least_spread, limits.widest_step / 4)
    if is_selected:
        arranged.partition(middle)
        arranged[:middle].partition(low)
        arranged[middle + 1 :].partition(n - 2 - low - middle)
        arranged[:low].sort()
        arranged[n - low :].sort()
    else:
        arranged.sort()
        quantiles = arranged[np.arange(3, 126) * (n - 1) // 128].astype(np.float64) / 2
        if not _are_smooth(np.diff(quantiles), limits.least_spread, limits.widest_step):
            return []
    _describe_long(arranged, tuple(limits), facts)
    bend = limits.knee * facts[SPREAD]
    if is_selected and steps.max() > bend:  # A gap between the edges may need shortening too.
        arranged.sort()
        is_selected = False
    ends = (low, n - 1 - low) if is_selected else (middle, middle)
    outwards = {-1: arranged[ends[0] :: -1], 1: arranged[ends[1] :]}
    return [
        _tail(values, part[wide[0]], side)
        for side, part in outwards.items()
        if abs(float(part[-1]) - float(part[0])) / 2 > bend
        and len(wide := np.flatnonzero(np.abs(np.diff(part / 2)) > bend))
    ]


def _are_smooth(steps: Array, least: float, factor: float) -> bool:
    return bool(steps.min() > least and steps.max() / factor <= np.sort(steps)[len(steps) // 2])


def _tail(values: Array, start: float, side: int) -> Tail:
    items = np.flatnonzero(values >= start if side > 0 else values <= start)
    items = items[values[items].argsort(kind="stable")][::side]
    return Tail(items, side * np.diff(values[items].astype(np.float64) / 2), side)


def shorten(tail: Tail, spread: float, knee: float, stretch: float, scores: Array) -> None:
    bend = knee * spread
    beyond = np.log(np.maximum(tail.gaps, bend)) - np.log(bend)
    steps = np.minimum(tail.gaps, bend) / spread + knee * beyond
    scores[tail.items[1:]] = scores[tail.items[0]] + tail.side * stretch * steps.cumsum()


def take_tail(tail: Tail, spread: float, knee: float, stretch: float, grad: Array) -> Any:
    """Move ``grad`` at its items to its first. Return the gradients at the items and the spread."""
    pulls = grad[tail.items[:0:-1]].cumsum(dtype=np.float64)[::-1]
    grad[tail.items[0]] += pulls[0]
    grad[tail.items[1:]] = 0
    by_gap = stretch * pulls * knee / np.maximum(tail.gaps, knee * spread) / 2
    of_spread = (
        -tail.side * stretch * pulls @ np.minimum(tail.gaps, knee * spread) / spread / spread
    )
    return -np.diff(by_gap, prepend=0, append=0), of_spread


@kernel
def standardize(
    start: int, stop: int, x: Array, lengths: Array, facts: Array, stretches: Array, scores: Array,
    way_back: Array,
) -> Array:  # fmt: skip
    """Write the scores of the lists of this kind, and return the rows of the others."""
    for row in range(start, stop):
        spread, values, out = facts[row, SPREAD], x[row], scores[row]
        if spread:
            n = lengths[row] if len(lengths) else x.shape[1]
            median, unit = facts[row, EDGES + 1], stretches[row] / spread
            for at in range(n):
                out[at] = (values[at] * 0.5 - median * 0.5) * unit
            if way_back.shape[1]:
                way_back[row, :n], way_back[row, -1] = median * 0.5, spread
    return start + np.flatnonzero(facts[start:stop, SPREAD] == 0)


@reordering_kernel
def _moments(grad: Array, values: Array, median: float) -> tuple[float, float]:
    total, weighted = 0.0, 0.0
    for at in range(len(values)):
        total, weighted = (
            total + grad[at],
            weighted + grad[at] * _half_difference(values[at], median),
        )
    return total, weighted


@kernel
def gradient(
    start: int, stop: int, grad: Array, x: Array, lengths: Array, facts: Array, stretches: Array,
    further: Array, result: Array,
) -> None:  # fmt: skip
    """``further`` holds other gradients at each list's spread, and at half its median."""
    kind = x.dtype.type
    for row in range(start, stop):
        if not facts[row, SPREAD]:
            continue
        n = lengths[row] if len(lengths) else x.shape[1]
        own, values, incoming, out = facts[row], x[row, :n], grad[row], result[row]
        total, weighted = _moments(incoming, values, own[EDGES + 1])
        unit = stretches[row] / own[SPREAD]
        of_spread = (further[row, 0] - weighted / own[SPREAD] * unit) / 2
        of_median = (further[row, 1] - total * unit) / 2 / own[MEDIANS]
        low, median, high = kind(own[EDGES]), kind(own[EDGES + 1]), kind(own[EDGES + 2])
        band, direct = kind(own[BAND] * of_spread), kind(unit / 2)
        at_low, at_high = kind(own[SLOPES] * of_spread), kind(own[SLOPES + 2] * of_spread)
        at_median = kind(own[SLOPES + 1] * of_spread + of_median)
        for at in range(n):
            value = values[at]
            pull = band if value > median else -band
            pull = pull if (value > low) & (value < high) else kind(0)
            pull = at_low if value == low else pull
            pull = at_high if value == high else pull
            out[at] = incoming[at] * direct + (at_median if value == median else pull)
