"""Normalised discounted cumulative gain, the usual score of a ranked list of search results."""

import math
from functools import partial

import torch
from torch import Tensor

from sortcore._lists.groups import Groups
from sortcore._lists.layout import Lists, cast, result_type
from sortcore._lists.ties import Ties
from sortcore._runtime.checks import whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import widened
from sortcore.lap_sum import LapSum
from sortcore.losses import checked_sorter, non_empty
from sortcore.sorter import Sorter


def ndcg(
    scores: Tensor,
    relevance: Tensor,
    k: int | None = 10,
    *,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The exact NDCG of each list, in [0, 1] and of shape (*other dims). It has no gradient.

    The highest score comes first. An item's gain is ``2 ** relevance - 1``, and place ``r``
    counts ``1 / log2(1 + r)``. Items with equal scores share their places' discounts. The sum is
    divided by that of the best order, and is 0 for a list with nothing relevant.

    Args:
        scores, relevance: Of one shape, with the lists along ``dim``. Relevance is at least 0.
        k: How many places count. ``None`` counts them all.
        mask: True at real items.
        groups: An id for each item of flat scores. The lists come in ascending order of the ids.
    """
    if groups is not None:
        return Groups(groups, scores, dim, mask, relevance=relevance).by_group(partial(ndcg, k=k))
    lists = non_empty(Lists(scores, dim, mask))
    gains = _normalised_gains(lists, relevance, k)
    places = Ties(-lists.rows, lists.mask)
    before = torch.nn.functional.pad(_discounts(gains, k).cumsum(0), (1, 0))
    values = (gains * (before[places.stop] - before[places.first]) / places.size).sum(1)
    spoiled = lists.without_padding(lists.rows).isnan().any(1)
    values = values.clamp(0, 1).masked_fill(spoiled, math.nan)
    return cast(values, lists.rank_type).reshape(lists.outer)


def ndcg_loss(
    scores: Tensor,
    relevance: Tensor,
    k: int | None = 10,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """One less a soft NDCG, as a mean over the lists.

    Each item is discounted at its soft rank, and weighted by its membership among the top ``k``.
    A list whose items are all equally relevant has no gradient. The arguments are those of
    ``ndcg``.

    Args:
        sorter: Ranks the scores. By default ``LapSum(0.3, standardize=True)``.
    """
    if groups is not None:
        each = partial(ndcg_loss, k=k, sorter=sorter)
        return Groups(groups, scores, dim, mask, relevance=relevance).mean(each)
    lists = non_empty(Lists(scores, dim, mask))
    gains = cast(_normalised_gains(lists, relevance, k), lists.rows.dtype)
    sorter = checked_sorter(sorter, lists, _DEFAULT_SORTER)
    ranks = sorter.rank(lists.rows, descending=True, mask=lists.mask)
    # Some sorters' ranks and weights leave their range.
    discounts = 1 / (1 + ranks.clamp(min=1)).log2()
    if k is not None and k < lists.n:
        discounts = discounts * sorter.topk_weights(lists.rows, k, mask=lists.mask).clamp(max=1)
    values = (gains * discounts).sum(1)
    best, worst = gains.amax(1), lists.without_padding(gains, math.inf).amin(1)
    values = values.where((best != worst) | values.isnan(), best.sign())
    return lists.mean(1 - values)


_DEFAULT_SORTER = LapSum(0.3, standardize=True)


def _discounts(like: Tensor, k: int | None) -> Tensor:
    places = torch.arange(1, like.shape[1] + 1, dtype=like.dtype, device=like.device)
    discounts = 1 / (1 + places).log2()
    return discounts if k is None else discounts.where(places <= whole("k", k), 0)


def _normalised_gains(lists: Lists, relevance: Tensor, k: int | None) -> Tensor:
    """Each item's gain over the best order's sum, (batch, n). It is 0 at padding."""
    grades = lists.paired("relevance", relevance).detach()
    result_type(grades.dtype)  # Refuses complex numbers.
    grades = lists.without_padding(widened(grades))
    is_bad = (grades < 0) | grades.isinf()
    if grades.is_cpu and is_eager(grades) and is_bad.any():
        raise ValueError(
            f"relevance must be finite and at least 0, but one is {grades[is_bad][0].item():g}. "
            "Leave an item out with mask."
        )
    # Relative to the list's highest gain, so that no power overflows.
    gains = -(grades * -math.log(2)).expm1() * (grades - grades.amax(1, keepdim=True)).exp2()
    gains = gains.masked_fill(is_bad, math.nan)
    best = (gains.sort(descending=True).values * _discounts(gains, k)).sum(1, keepdim=True)
    return gains / best.masked_fill(best == 0, 1)
