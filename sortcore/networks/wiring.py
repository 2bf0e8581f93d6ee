"""Which wires a sorting network compares, layer by layer.

A comparator is a pair ``(low, high)``: the smaller value leaves on wire ``low``.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Layer = NDArray[np.int64]  # (comparators, 2)
_NO_COMPARATORS: Layer = np.empty((0, 2), np.int64)


class Wiring(NamedTuple):
    """A network of ``depth`` layers that repeat: layer ``l`` is ``cycle[l % len(cycle)]``."""

    cycle: list[Layer]
    depth: int


def _odd_even(n: int) -> Wiring:
    lows = [np.arange(first, n - 1, 2) for first in (0, 1)]
    return Wiring([np.stack([low, low + 1], axis=1) for low in lows], depth=n)


def _bitonic(n: int) -> Wiring:
    """Batcher's network, extended to every length.

    Why it sorts: ``merge`` is Batcher's merger for the next power of two, less the
    comparators that touch a missing wire. Imagine +inf on the missing wires (-inf for a
    descending merge). Those comparators would then do nothing, so ``merge`` sorts any
    input that stays bitonic with that tail appended. A falling run followed by a rising
    one does (the reverse for a descending merge), and that is what ``sort`` hands it.
    """

    def side_by_side(left: list[Layer], right: list[Layer], offset: int) -> list[Layer]:
        pairs = zip_longest(left, right, fillvalue=_NO_COMPARATORS)
        return [np.concatenate([first, second + offset]) for first, second in pairs]

    @cache
    def merge(size: int, rising: bool) -> list[Layer]:
        if size < 2:
            return []
        reach = 1 << ((size - 1).bit_length() - 1)
        near = np.arange(size - reach)
        layer = np.stack([near, near + reach] if rising else [near + reach, near], axis=1)
        return [layer, *side_by_side(merge(reach, rising), merge(size - reach, rising), reach)]

    @cache
    def sort(size: int, rising: bool) -> list[Layer]:
        if size < 2:
            return []
        half = size // 2
        # With no wire missing either order of the runs is bitonic; Batcher's rises first.
        first_rises = size.bit_count() == 1 or not rising
        runs = side_by_side(sort(half, first_rises), sort(size - half, not first_rises), half)
        return runs + merge(size, rising)

    cycle = sort(n, True)
    return Wiring(cycle, depth=len(cycle))


NETWORKS: dict[str, Callable[[int], Wiring]] = {"odd_even": _odd_even, "bitonic": _bitonic}


def gpu_width(n: int) -> int:
    """The wires of the GPU kernel's variant for ``n`` items; 0 if they do not fit its registers."""
    for power in range(3, 14):  # Comparisons let a compiled caller keep ``n`` symbolic.
        if n <= 1 << power:
            return 1 << power
    return 0


def layers(network: str, n: int) -> list[list[tuple[int, int]]]:
    """Every layer of a network on ``n`` wires, as ``(low, high)`` pairs."""
    cycle, depth = NETWORKS[network](n)
    distinct = [[(low, high) for low, high in layer.tolist()] for layer in cycle]
    return [distinct[index % len(cycle)] for index in range(depth)]


@lru_cache(maxsize=256)
def partner_table(network: str, n: int) -> tuple[NDArray[np.int32], int]:
    """The cycle seen from each wire, and the network's depth.

    Returns:
        ``table`` of shape (layers in the cycle, 2, n). ``table[l, 0, w]`` is the wire that
        ``w`` meets, or ``w`` itself. ``table[l, 1, w]`` is -1 if ``w`` takes the larger
        value, else 1.
    """
    cycle, depth = NETWORKS[network](n)
    table = np.ones((len(cycle), 2, n), np.int32)
    for (partner, side), layer in zip(table, cycle, strict=True):
        low, high = layer.T
        partner[:] = np.arange(n)
        partner[low], partner[high] = high, low
        side[high] = -1
    return table, depth
