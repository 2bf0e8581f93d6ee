"""Losses and statistics that are built on any sorter's soft ranks or soft-sorted values.

Each loss is of order 1 at any length. Its ``reduction`` is the ``mean`` over the lists that have a
real item, their ``sum``, or ``none`` for a value for each list.
"""

import math
from functools import partial

import torch
from torch import Tensor

from sortcore._lists.groups import lists_of
from sortcore._lists.non_finite import with_nan_of
from sortcore._lists.padding import lengths, without_padding
from sortcore._lists.scale import StandardScores
from sortcore._lists.ties import Ties
from sortcore._runtime.checks import one_of, whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import as_tensor, cast
from sortcore.fast_sort import FastSort
from sortcore.metrics import centred, checked_sorter, exact_ranks, exact_unless_given, soft_ranks
from sortcore.retrieval import ndcg_of_batch, shares_of_best_dcg
from sortcore.sorter import Sorter

# The cost of each spread by which an item lies from its place. Soft ranks alone would leave one
# that is far behind without a gradient.
_PULL = 0.1
_LEAST_VARIANCE = 0.05  # of the soft ranks, as a share of that of the true ones
_BLONDEL_SORTER = FastSort(1.0)
_squashing = one_of(("relative", "logistic"))


def spearman_loss(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``1 - spearman`` of soft ranks, plus a small cost for how far items lie from their places.

    Unlike the correlation, it has a gradient when all scores are equal, as they may be at the
    start of training. A list whose targets are all equal costs nothing. The arguments are those of
    ``spearman``, but the sorter is ``LapSum()`` by default.

    >>> spearman_loss(torch.tensor([10.0, 20.0, 30.0]), [1, 2, 3]).round(decimals=3).abs()
    tensor(0.)
    """

    def losses(rows: Tensor, mask: Tensor | None, targets: Tensor) -> Tensor:
        ranks = centred(soft_ranks(sorter, rows, mask), mask)
        true = centred(exact_ranks(targets, mask, rows.dtype), mask)
        theirs = true.square().sum(1)
        ours = ranks.square().sum(1).maximum(_LEAST_VARIANCE * theirs)
        correlations = (ranks * true).sum(1) * (ours * theirs).masked_fill(theirs == 0, 1).rsqrt()
        ties, (scores, ascending) = Ties(targets, mask), _standard_scores(rows, mask)
        lowest, highest = ascending.gather(1, ties.first), ascending.gather(1, ties.stop - 1)
        distances = without_padding((lowest - scores).relu() + (scores - highest).relu(), mask)
        pulls = (distances / lengths(rows, mask)).sum(1)
        return (1 - correlations) * (theirs != 0) + _PULL * pulls

    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    return lists.reduced(reduction, losses, lists.paired("targets", targets))


def ndcg_loss(
    scores: Tensor,
    relevance: Tensor,
    k: int | None = 10,
    *,
    gain: str = "exponential",
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """``1 - ndcg``, plus a small cost for how far the relevant items lie below their places.

    A list with nothing relevant costs nothing. The arguments are those of ``ndcg``. Without a
    sorter, the NDCG is exact, and its gradient is that of ``LapSum()``.

    >>> ndcg_loss(torch.tensor([0.9, 0.5, 0.1]), torch.tensor([1, 0, 0]))
    tensor(0.)
    """

    def losses(rows: Tensor, mask: Tensor | None, relevance: Tensor) -> Tensor:
        through = partial(ndcg_of_batch, k, gain, rows, mask, relevance)
        ndcg = exact_unless_given(sorter, rows, through)
        shares, places = shares_of_best_dcg(k, gain, relevance, mask)
        pulls = (cast(shares, rows.dtype) * _shortfalls(rows, mask, places)).sum(1)
        return cast(1 - ndcg, rows.dtype) * (shares > 0).any(1) + _PULL * pulls

    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    return lists.reduced(reduction, losses, lists.paired("relevance", relevance))


def topk_loss(
    scores: Tensor,
    labels: Tensor,
    k: int = 1,
    *,
    sorter: Sorter | None = None,
    squash: str = "relative",
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far the true class is from the top ``k`` of the ``n`` classes.

    That is ``max(0, log(r / k)) / log(n)``, where ``r`` is its descending rank, plus a small cost
    for how far its score lies below the k-th.

    Args:
        scores: The classes' scores, along ``dim``.
        labels: The true classes' indices, of shape (*other dims). One that names no real class
            gives NaN where an error would make the host wait: on a GPU, or when traced.
        sorter: Gives soft ranks. Without it, the rank is exact, and its gradient is that of
            ``LapSum()``.
        squash: ``logistic`` gives the loss of Blondel et al. (2020) instead: ``max(0, r - k)``
            for the soft rank among the scores' logistic functions, by ``FastSort(1 / n)`` if
            no sorter is given. It grows with ``n``, and needs scores near 0.
        mask: True at the classes that a list has.
        groups: An id for each item of flat scores. There is a label for each id, in ascending
            order of the ids, and it counts the group's items from 0 in the order given.

    >>> topk_loss(torch.tensor([[9.0, 5.0, 1.0]]), labels=torch.tensor([1]), k=2)
    tensor(0.)
    """
    _squashing("squash", squash)
    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    k, labels = lists.checked_k(k, 1), as_tensor(labels, device=lists.scores.device)
    if labels.is_floating_point() or labels.shape != lists.outer:
        raise ValueError(
            f"labels must be one integer for each list, of shape {lists.outer}, "
            f"but are {labels.dtype} of shape {tuple(labels.shape)}."
        )

    def losses(rows: Tensor, mask: Tensor | None, labels: Tensor) -> Tensor:
        n = rows.shape[1]
        is_true = without_padding(torch.arange(n, device=rows.device) == labels[:, :1], mask)
        unlabelled = ~is_true.any(1) if mask is None else ~is_true.any(1) & mask.any(1)
        if labels.is_cpu and is_eager(labels) and unlabelled.any():
            raise ValueError(
                f"labels must name real classes from 0 to {n - 1}, "
                f"but one is {int(labels[unlabelled][0, 0])}."
            )
        loss = _logistic_topk if squash == "logistic" else _relative_topk
        return loss(rows, mask, is_true, min(k, n), sorter).masked_fill(unlabelled, math.nan)

    return lists.reduced(reduction, losses, lists.repeated(labels))


def trimmed_mean(
    x: Tensor,
    trim: int,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The mean of each list's soft-sorted values less the ``trim`` largest: shape (*other dims).

    On a model's losses it is the objective of soft least trimmed squares (Blondel et al., 2020).
    With ``FastSort(strength)`` it goes from the exact trimmed mean to the plain mean as the
    strength grows.

    Args:
        x: The values, with the lists along ``dim``.
        trim: How many values to leave out of each list.
        sorter: Sorts the values softly. Without it, the mean and its gradient are exact.
        mask: True at real items. A list with no more than ``trim`` of them gives NaN.
        groups: An id for each item of a flat ``x``. The lists come in ascending order of the ids.

    >>> trimmed_mean(torch.tensor([1.0, 1000.0, 3.0]), 1)
    tensor(2.)
    """
    lists = lists_of(x, dim, mask, groups).non_empty()
    trim = whole("trim", trim, 0, lists.n - 1)

    def means(rows: Tensor, mask: Tensor | None) -> Tensor:
        n = rows.shape[1]
        if sorter is None:
            values = without_padding(rows, mask, math.inf).sort().values
            values = with_nan_of(values, without_padding(rows, mask)[:, None])
        else:
            values = checked_sorter(sorter).sort(rows, mask=mask)
        if mask is None:
            return values[:, : max(n - trim, 0)].mean(1)
        counts = mask.sum(1) - trim
        kept = torch.arange(n, device=values.device) < counts[:, None]
        return (values.where(kept, 0).sum(1) / counts.clamp(min=1)).where(counts > 0, math.nan)

    return cast(lists.by_list(means), lists.dtype)


def _relative_topk(
    rows: Tensor, mask: Tensor | None, is_true: Tensor, k: int, sorter: Sorter | None
) -> Tensor:
    def excess(sorter: Sorter | None) -> Tensor:
        if sorter is None:
            own, real = rows.where(is_true, 0).sum(1, keepdim=True), without_padding(rows, mask)
            ahead = without_padding((real > own) + (real == own) / 2, mask)
            rank = ahead.sum(1, keepdim=True).to(rows.dtype) + 0.5
        else:
            rank = soft_ranks(sorter, -rows, mask).where(is_true, 0).sum(1, keepdim=True)
        n = torch.zeros_like(rank) + lengths(rows, mask)
        return (rank / k).clamp(min=1).log() / n.clamp(min=2).log()

    last = torch.full_like(rows[:, :1], k - 1, dtype=torch.int64)
    pulls = _shortfalls(rows, mask, last).where(is_true, 0).sum(1)
    losses = exact_unless_given(sorter, rows, excess)[:, 0] + _PULL * pulls
    return with_nan_of(losses, without_padding(rows, mask))


def _logistic_topk(
    rows: Tensor, mask: Tensor | None, is_true: Tensor, k: int, sorter: Sorter | None
) -> Tensor:
    squashed = without_padding(rows, mask).sigmoid()
    if sorter is None:
        sorter, squashed = _BLONDEL_SORTER, squashed * lengths(rows, mask)
    ranks = checked_sorter(sorter).rank(squashed, descending=True, mask=mask)
    return (ranks.where(is_true, 0).sum(1) - k).relu()


def _shortfalls(rows: Tensor, mask: Tensor | None, places: Tensor) -> Tensor:
    """By how many spreads each score lies below the one at its place, counted from 0 at the top."""
    scores, ascending = _standard_scores(-rows, mask)
    return (scores - ascending.gather(1, places)).relu()


def _standard_scores(rows: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """The scores in spreads: by item, and in ascending order with infinite padding."""
    scores = StandardScores(mask)(rows.nan_to_num(0.0)) if rows.shape[1] > 1 else rows * 0
    return scores, without_padding(scores, mask, math.inf).sort().values
