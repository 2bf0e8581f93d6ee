"""How well scores bring the relevant items of their lists to the top.

Each metric gives a value for each list, of shape (*other dims). The highest score comes first, and
a list with nothing relevant gives 0. A metric is exact and has no gradient, unless it is given a
sorter, whose soft places it then takes.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.groups import lists_of
from sortcore._lists.padding import without_padding
from sortcore._lists.ties import Ties
from sortcore._runtime.checks import one_of, whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import cast, result_type, widened
from sortcore.metrics import checked_sorter, fair_to_ties, soft_ranks
from sortcore.sorter import Sorter

_gain_rule = one_of(("exponential", "linear"))
Worth = Callable[[Tensor], Tensor]  # what a place counts for, from its number


def ndcg(
    scores: Tensor,
    relevance: Tensor,
    k: int | None = 10,
    *,
    gain: str = "exponential",
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The normalised discounted cumulative gain of each list, in [0, 1].

    An item's gain at place ``r`` counts ``1 / log2(1 + r)``, and items with equal scores share
    their places' discounts. The sum is divided by that of the best order.

    Args:
        scores, relevance: Of one shape, with the lists along ``dim``. Relevance is at least 0.
        k: How many places count. ``None`` counts them all.
        gain: ``exponential`` for ``2 ** relevance - 1``, or ``linear`` for the relevance itself.
        sorter: With it, an item is discounted at its soft rank, and weighted by its membership
            among the top ``k``. A list whose items are all equally relevant has no gradient.
        mask: True at real items.
        groups: An id for each item of flat scores. The lists come in ascending order of the ids.

    >>> ndcg(torch.tensor([0.9, 0.5, 0.1]), relevance=torch.tensor([0, 0, 1]))
    tensor(0.5000)
    """
    _gain_rule("gain", gain)
    return _measure(partial(_ndcg, k, gain), scores, relevance, sorter, dim, mask, groups)


def recall(
    scores: Tensor,
    relevance: Tensor,
    k: int = 10,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The share of each list's relevant items that are among its first ``k``.

    An item is relevant if its relevance is above 0. Items with equal scores share their places.
    The arguments are those of ``ndcg``.

    >>> recall(torch.tensor([0.9, 0.5, 0.1]), torch.tensor([2, 0, 1]), k=2)
    tensor(0.5000)
    """

    def values(places: _Places, grades: Tensor) -> Tensor:
        return _mean_where(places.worth(None, k), grades > 0)

    return _measure(values, scores, relevance, sorter, dim, mask, groups)


def average_precision(
    scores: Tensor,
    relevance: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The mean, over each list's relevant items, of the share of relevant ones down to there.

    Equal scores all take the last of their places, as in scikit-learn. See ``recall``.

    >>> average_precision(torch.tensor([0.9, 0.5, 0.1]), torch.tensor([2, 0, 1]))
    tensor(0.8333)
    """

    def values(places: _Places, grades: Tensor) -> Tensor:
        relevant, others = places.counts_down_to_each(grades > 0)
        return _mean_where(relevant / (relevant + others), grades > 0)

    return _measure(values, scores, relevance, sorter, dim, mask, groups)


def reciprocal_rank(
    scores: Tensor,
    relevance: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """One over the place of each list's first relevant item.

    Among equal scores, the relevant items come last. See ``recall``.

    >>> reciprocal_rank(torch.tensor([0.9, 0.5, 0.1]), torch.tensor([0, 1, 1]))
    tensor(0.5000)
    """

    def values(places: _Places, grades: Tensor) -> Tensor:
        relevant, others = places.counts_down_to_each(grades > 0)
        is_first = (grades > 0) & (relevant == relevant.amin(1, keepdim=True))
        return _mean_where(1 / (1 + others), is_first)

    return _measure(values, scores, relevance, sorter, dim, mask, groups)


class _Places:
    """Where the items of lists (batch, n) stand: exactly, or as a sorter has it."""

    def __init__(self, rows: Tensor, mask: Tensor | None, sorter: Sorter | None) -> None:
        self._rows, self.mask = rows, mask
        self._sorter = None if sorter is None else checked_sorter(sorter)

    def worth(self, of_place: Worth | None, k: int | None) -> Tensor:
        """What each item's place counts for, which is nothing beyond the first ``k``."""
        rows, mask, sorter = self._rows, self.mask, self._sorter
        if sorter is None:
            return _shared_worth(Ties(-rows, mask), of_place, k)
        # Some sorters' ranks and weights leave their range.
        if of_place:
            worth = of_place(soft_ranks(sorter, -rows, mask).clamp(min=1))
        else:
            worth = rows.clamp(0, 0) + 1  # from the rows, so that backward() works at any k
        if k is not None and whole("k", k) < rows.shape[1]:
            weights = fair_to_ties(sorter, sorter.topk_weights(rows, k, mask=mask), rows, mask)
            worth = worth * weights.clamp(max=1)
        return worth

    def counts_down_to_each(self, is_relevant: Tensor) -> tuple[Tensor, Tensor]:
        """For each relevant item, how many relevant ones and others score at least as high."""
        if self._sorter is None:
            ranks = widened(Ties(-self._rows, self.mask).stop)
            relevant = Ties(ranks, is_relevant).stop.to(ranks.dtype)
        else:  # Equal scores share a mean rank, so the count that is taken off it is a mean too.
            ranks = soft_ranks(self._sorter, -self._rows, self.mask)
            relevant = Ties(-self._rows, is_relevant).mean_ranks(ranks.dtype)
        return relevant, (ranks - relevant).clamp(min=0)


def _measure(
    metric: Callable[[_Places, Tensor], Tensor],
    scores: Tensor,
    relevance: Tensor,
    sorter: Sorter | None,
    dim: int,
    mask: Tensor | None,
    groups: Tensor | None,
) -> Tensor:
    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    values = partial(_of_batch, metric, sorter)
    return cast(lists.by_list(values, lists.paired("relevance", relevance)), lists.rank_type)


def ndcg_of_batch(
    k: int | None,
    gain: str,
    rows: Tensor,
    mask: Tensor | None,
    relevance: Tensor,
    sorter: Sorter | None,
) -> Tensor:
    """``ndcg`` of plain rows (batch, n)."""
    return _of_batch(partial(_ndcg, k, _gain_rule("gain", gain)), sorter, rows, mask, relevance)


def shares_of_best_dcg(
    k: int | None, gain: str, relevance: Tensor, mask: Tensor | None
) -> tuple[Tensor, Tensor]:
    """Each item's share of the best order's DCG, and the last place from 0 that it has there."""
    grades = without_padding(widened(relevance.detach()), mask)
    ties = Ties(-grades, mask)
    return _gains(k, gain, grades) * _shared_worth(ties, _discount, k), ties.stop - 1


def _of_batch(
    metric: Callable[[_Places, Tensor], Tensor],
    sorter: Sorter | None,
    rows: Tensor,
    mask: Tensor | None,
    relevance: Tensor,
) -> Tensor:
    result_type(relevance.dtype)  # Refuses complex numbers.
    grades = without_padding(widened(relevance.detach()), mask)
    is_bad = (grades < 0) | grades.isinf()
    if grades.is_cpu and is_eager(grades) and is_bad.any():
        raise ValueError(
            f"relevance must be finite and at least 0, but one is {grades[is_bad][0].item():g}."
            " Leave an item out with mask."
        )
    found = metric(_Places(rows, mask, sorter), grades)
    is_spoiled = is_bad | grades.isnan() | without_padding(rows, mask).isnan()
    found = found.clamp(0, 1) if sorter is None else found
    return found.masked_fill(is_spoiled.any(1), math.nan)


def _gains(k: int | None, gain: str, grades: Tensor) -> Tensor:
    """The items' gains, divided by the DCG of the best order."""
    gains = grades
    if gain == "exponential":  # relative to the list's highest, so that no power overflows
        relative = (grades - grades.amax(1, keepdim=True)).exp2()
        gains = -(grades * -math.log(2)).expm1() * relative
    ideal = gains.sort(descending=True).values * _by_place(_discount, k, gains)
    best = ideal.sum(1, keepdim=True)
    return gains / best.masked_fill(best == 0, 1)


def _ndcg(k: int | None, gain: str, places: _Places, grades: Tensor) -> Tensor:
    worth = places.worth(_discount, k)
    gains = cast(_gains(k, gain, grades), worth.dtype)
    sums = (gains * worth).sum(1)
    highest, lowest = gains.amax(1), without_padding(gains, places.mask, math.inf).amin(1)
    return sums.where(highest != lowest, highest.sign())


def _discount(place: Tensor) -> Tensor:
    return 1 / (1 + place).log2()


def _shared_worth(ties: Ties, of_place: Worth | None, k: int | None) -> Tensor:
    before = pad(_by_place(of_place, k, widened(ties.first)).cumsum(0), (1, 0))
    return (before[ties.stop] - before[ties.first]) / ties.size


def _by_place(of_place: Worth | None, k: int | None, like: Tensor) -> Tensor:
    places = torch.arange(1, like.shape[1] + 1, dtype=like.dtype, device=like.device)
    worth = of_place(places) if of_place else torch.ones_like(places)
    return worth if k is None else worth.where(places <= whole("k", k), 0)


def _mean_where(values: Tensor, counted: Tensor) -> Tensor:
    return values.where(counted, 0).sum(1) / counted.sum(1).clamp(min=1)
