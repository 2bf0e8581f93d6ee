"""Losses and statistics that are built on any sorter's soft ranks or soft-sorted values."""

import math

import torch
from torch import Tensor

from sortcore._lists.groups import lists_of
from sortcore._lists.padding import lengths, mean_over_lists, without_padding
from sortcore._runtime.checks import one_of, whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import as_tensor, cast
from sortcore.lap_sum import LapSum
from sortcore.metrics import both_ranks, checked_sorter
from sortcore.retrieval import ndcg_of_batch
from sortcore.sorter import Sorter

_NDCG_SORTER = LapSum(0.3, standardize=True)
_squashing = one_of(("relative", "logistic"))


def spearman_loss(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """Half the squared distance between the ranks, as a mean over the lists.

    With exact ranks and no ties it is ``(1 - spearman) * (n**3 - n) / 12``. Unlike the
    correlation, it has a gradient when all scores are equal, as they may be at the start of
    training. The arguments are those of ``spearman``, but the sorter is ``FastSort()`` by default.

    >>> spearman_loss(torch.tensor([10.0, 30.0, 20.0]), torch.tensor([1, 2, 3]))
    tensor(1.)
    """

    def loss(rows: Tensor, mask: Tensor | None, targets: Tensor) -> Tensor:
        soft, exact = both_ranks(rows, mask, targets, sorter)
        return mean_over_lists(without_padding(soft - exact, mask).square().sum(1) / 2, mask)

    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    return lists.mean(loss, lists.paired("targets", targets))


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

    The arguments are those of ``ndcg``.

    Args:
        sorter: Ranks the scores. By default ``LapSum(0.3, standardize=True)``.

    >>> ndcg_loss(torch.tensor([0.9, 0.5, 0.1]), torch.tensor([0, 0, 1]), sorter=FastSort(0.1))
    tensor(0.5000)
    """

    def loss(rows: Tensor, mask: Tensor | None, relevance: Tensor) -> Tensor:
        ndcg = ndcg_of_batch(k, _NDCG_SORTER if sorter is None else sorter)
        return mean_over_lists(1 - ndcg(rows, mask, relevance), mask)

    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    return lists.mean(loss, lists.paired("relevance", relevance))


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
) -> Tensor:
    """How many places the true class is short of the top ``k``, as a mean over the lists.

    That is ``max(0, r - k)``, where ``r`` is the true class's descending soft rank among the
    squashed scores (Cuturi et al., 2019).

    Args:
        scores: The classes' scores, along ``dim``.
        labels: The true classes' indices, of shape (*other dims). One that names no real class
            gives NaN where an error would make the host wait: on a GPU, or when traced.
        sorter: Ranks the squashed scores. By default ``FastSort()``, or ``FastSort(1 / n)`` for
            ``logistic``, whose range then spans the n ranks.
        squash: ``relative`` takes ``d``, four times each score's lead over the true class, and
            turns a positive one into ``d / (1 + d)``, so the scores' offset does not matter.
            ``logistic`` is Blondel et al.'s logistic function, which needs scores near 0.
        mask: True at the classes that a list has.
        groups: An id for each item of flat scores. There is a label for each id, in ascending
            order of the ids, and it counts the group's items from 0 in the order given.

    >>> topk_loss(torch.tensor([[9.0, 5.0, 1.0]]), labels=torch.tensor([1]), sorter=FastSort(0.1))
    tensor(1.)
    """
    _squashing("squash", squash)
    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    k, labels = lists.checked_k(k, 1), as_tensor(labels, device=lists.scores.device)
    if labels.is_floating_point() or labels.shape != lists.outer:
        raise ValueError(
            f"labels must be one integer for each list, of shape {lists.outer}, "
            f"but are {labels.dtype} of shape {tuple(labels.shape)}."
        )

    def loss(rows: Tensor, mask: Tensor | None, labels: Tensor) -> Tensor:
        n, real = rows.shape[1], without_padding(rows, mask)
        is_true = without_padding(torch.arange(n, device=rows.device) == labels[:, :1], mask)
        unlabelled = ~is_true.any(1) if mask is None else ~is_true.any(1) & mask.any(1)
        if labels.is_cpu and is_eager(labels) and unlabelled.any():
            raise ValueError(
                f"labels must name real classes from 0 to {n - 1}, "
                f"but one is {int(labels[unlabelled][0, 0])}."
            )
        if squash == "relative":
            squashed = _relative_to_true_class(real, is_true)
        else:
            squashed = real.sigmoid() * (lengths(rows, mask) if sorter is None else 1)
        ranks = checked_sorter(sorter, rows).rank(squashed, descending=True, mask=mask)
        shortfalls = (ranks.where(is_true, 0).sum(1) - min(k, n)).relu()
        return mean_over_lists(shortfalls.masked_fill(unlabelled, math.nan), mask)

    return lists.mean(loss, lists.repeated(labels))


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
    With ``FastSort`` it goes from the exact trimmed mean to the plain mean as the strength grows.

    Args:
        x: The values, with the lists along ``dim``.
        trim: How many values to leave out of each list.
        sorter: Sorts the values. By default ``FastSort()``.
        mask: True at real items. A list with no more than ``trim`` of them gives NaN.
        groups: An id for each item of a flat ``x``. The lists come in ascending order of the ids.

    >>> trimmed_mean(torch.tensor([1.0, 1000.0, 3.0]), 1, sorter=ErrorFreeSort())
    tensor(2.)
    """
    lists = lists_of(x, dim, mask, groups).non_empty()
    trim = whole("trim", trim, 0, lists.n - 1)

    def means(rows: Tensor, mask: Tensor | None) -> Tensor:
        values, n = checked_sorter(sorter).sort(rows, mask=mask), rows.shape[1]
        if mask is None:
            return values[:, : max(n - trim, 0)].mean(1)
        counts = mask.sum(1) - trim
        kept = torch.arange(n, device=values.device) < counts[:, None]
        return (values.where(kept, 0).sum(1) / counts.clamp(min=1)).where(counts > 0, math.nan)

    return cast(lists.by_list(means), lists.dtype)


def _relative_to_true_class(scores: Tensor, is_true: Tensor) -> Tensor:
    """d, four times each score's lead over the true class, with a positive one as d / (1 + d).

    The classes that beat the true one then lie within 1 of it however far ahead they are, where
    a soft rank still has a gradient. Those that it beats keep their distance, and cost nothing.
    The factor sets the margin. With the margin of a factor of 1, classifiers learn more slowly.
    """
    largest = torch.finfo(scores.dtype).max / 16
    scores = scores.clamp(-largest, largest)
    leads = 4 * (scores - scores.where(is_true, 0).sum(1, keepdim=True))
    return leads / (1 + leads.clamp(min=0))
