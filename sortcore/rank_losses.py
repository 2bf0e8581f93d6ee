"""Losses and statistics that are built on any sorter's soft ranks or soft-sorted values."""

import math

import torch
from torch import Tensor

from sortcore.arguments import whole
from sortcore.execution import is_eager
from sortcore.fast_sort import FastSort
from sortcore.lists import Lists, cast, result_type
from sortcore.precision import widened
from sortcore.sorter import Sorter

# Soft ranks that vary by less than this, in ranks squared, count as constant.
_LEAST_SPREAD = 1e-12


def spearman(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
) -> Tensor:
    """Spearman's correlation of each list, of shape (*other dims), differentiable in ``scores``.

    It is Pearson's correlation between the soft ranks of ``scores`` and the exact ranks of
    ``targets``, in which equal targets share their mean rank. It is 0 if either is constant.

    Args:
        scores, targets: Of one shape, with the lists along ``dim``.
        sorter: Ranks the scores. By default ``FastSort()``.
        mask: True at real items.
    """
    lists = _non_empty(Lists(scores, dim, mask))
    soft, exact = (_centred(ranks, lists) for ranks in _both_ranks(lists, targets, sorter))
    spreads = soft.square().sum(1) * exact.square().sum(1)
    # A network gives equal scores different ranks, so the scores themselves are asked too.
    highest = _without_padding(lists.rows, lists, -math.inf).amax(1)
    lowest = _without_padding(lists.rows, lists, math.inf).amin(1)
    constant = (spreads < _LEAST_SPREAD) | ((highest == lowest) & ~spreads.isnan())
    correlation = ((soft * exact).sum(1) * spreads.masked_fill(constant, 1).rsqrt()).clamp(-1, 1)
    return cast(correlation.masked_fill(constant, 0), lists.rows.dtype).reshape(lists.outer)


def spearman_loss(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
) -> Tensor:
    """Half the squared distance between the ranks, as a mean over the lists.

    With exact ranks and no ties it is ``(1 - spearman) * (n**3 - n) / 12``. Unlike the
    correlation, it has a gradient when all scores are equal, as they may be at the start of
    training. The arguments are those of ``spearman``.
    """
    lists = _non_empty(Lists(scores, dim, mask))
    soft, exact = _both_ranks(lists, targets, sorter)
    errors = _without_padding(soft - exact, lists)
    return _mean_over_lists(errors.square().sum(1) / 2, lists)


def topk_loss(
    scores: Tensor,
    labels: Tensor,
    k: int = 1,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
) -> Tensor:
    """How many places the true class is short of the top ``k``, as a mean over the lists.

    That is ``max(0, r - k)``, where ``r`` is the true class's descending soft rank among the
    scores after the logistic function (Cuturi et al., 2019).

    Args:
        scores: The classes' scores, along ``dim``.
        labels: The true classes' indices, of shape (*other dims). One that names no real class
            gives NaN where an error would make the host wait: on a GPU, or when traced.
        sorter: Ranks the squashed scores. By default ``FastSort(1 / n)``, with which the
            range of the logistic function spans the n ranks.
        mask: True at the classes that a list has.
    """
    lists = _non_empty(Lists(scores, dim, mask))
    k = whole("k", k, 1, lists.n)
    labels = torch.as_tensor(labels, device=lists.rows.device)
    if labels.is_floating_point() or labels.shape != lists.outer:
        raise ValueError(
            f"labels must be one integer for each list, of shape {lists.outer}, "
            f"but are {labels.dtype} of shape {tuple(labels.shape)}."
        )
    classes = torch.arange(lists.n, device=labels.device)
    is_true = _without_padding(classes == labels.reshape(-1, 1), lists)
    unlabelled = ~is_true.any(1) if lists.mask is None else ~is_true.any(1) & lists.mask.any(1)
    if labels.is_cpu and is_eager(labels) and unlabelled.any():
        raise ValueError(
            f"labels must name real classes from 0 to {lists.n - 1}, "
            f"but one is {int(labels.reshape(-1)[unlabelled][0])}."
        )
    squashed = _without_padding(lists.rows, lists).sigmoid()
    if sorter is None:
        squashed = squashed * _lengths(lists)
    ranks = _checked(sorter).rank(squashed, descending=True, mask=lists.mask)
    shortfalls = (ranks.where(is_true, 0).sum(1) - k).relu()
    return _mean_over_lists(shortfalls.masked_fill(unlabelled, math.nan), lists)


def trimmed_mean(
    x: Tensor,
    trim: int,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
) -> Tensor:
    """The mean of each list's soft-sorted values less the ``trim`` largest: shape (*other dims).

    On a model's losses it is the objective of soft least trimmed squares (Blondel et al., 2020).
    With ``FastSort`` it goes from the exact trimmed mean to the plain mean as the strength grows.

    Args:
        x: The values, with the lists along ``dim``.
        trim: How many values to leave out of each list.
        sorter: Sorts the values. By default ``FastSort()``.
        mask: True at real items. A list with no more than ``trim`` of them gives NaN.
    """
    lists = _non_empty(Lists(x, dim, mask))
    trim = whole("trim", trim, 0, lists.n - 1)
    values = _checked(sorter).sort(lists.rows, mask=lists.mask)
    if lists.mask is None:
        means = values[:, : lists.n - trim].mean(1)
    else:
        counts = lists.mask.sum(1) - trim
        kept = torch.arange(lists.n, device=values.device) < counts[:, None]
        means = (values.where(kept, 0).sum(1) / counts.clamp(min=1)).where(counts > 0, math.nan)
    return cast(means, lists.dtype).reshape(lists.outer)


def _non_empty(lists: Lists) -> Lists:
    if lists.n == 0:
        raise ValueError(f"An empty list has no ranks and no mean, but the shape is {lists.shape}.")
    return lists


def _checked(sorter: Sorter | None) -> Sorter:
    if sorter is None:
        return FastSort()
    if not isinstance(sorter, Sorter):
        raise TypeError(f"sorter must be a Sorter, such as FastSort(), but is {sorter!r}.")
    return sorter


def _both_ranks(lists: Lists, targets: Tensor, sorter: Sorter | None) -> tuple[Tensor, Tensor]:
    """The scores' soft ranks and the targets' exact ones, each of shape (batch, n)."""
    exact = _mean_ranks(lists.paired("targets", targets).detach(), lists)
    return _checked(sorter).rank(lists.rows, mask=lists.mask), exact


def _mean_ranks(targets: Tensor, lists: Lists) -> Tensor:
    """Exact ranks among the real items, shared evenly between equal ones; NaN at NaN."""
    result_type(targets.dtype)  # Refuses complex numbers.
    ascending, order = targets.sort()
    real = torch.ones_like(order) if lists.mask is None else lists.mask.gather(1, order).long()
    seen = real.cumsum(1)
    differs = ascending != ascending.roll(1, 1)
    below = (seen - real).where(differs, 0).cummax(1).values
    up_to = seen.where(differs.roll(-1, 1), seen[:, -1:]).flip(1).cummin(1).values.flip(1)
    ranks = cast(below + 1 + up_to, lists.rows.dtype) / 2
    return ranks.scatter(1, order, ranks).masked_fill(targets.isnan(), math.nan)


def _without_padding(rows: Tensor, lists: Lists, filler: float = 0) -> Tensor:
    return rows if lists.mask is None else rows.masked_fill(~lists.mask, filler)


def _lengths(lists: Lists) -> Tensor | int:
    """The number of real items in each list, as a factor or divisor: at least 1."""
    return lists.n if lists.mask is None else lists.mask.sum(1, keepdim=True).clamp(min=1)


def _centred(ranks: Tensor, lists: Lists) -> Tensor:
    # In float32, the spreads' product overflows from a few million items.
    ranks = widened(_without_padding(ranks, lists))
    return _without_padding(ranks - ranks.sum(1, keepdim=True) / _lengths(lists), lists)


def _mean_over_lists(losses: Tensor, lists: Lists) -> Tensor:
    """The mean over the lists that have a real item, or 0 if none has."""
    if lists.mask is None:
        return losses.sum() / max(losses.shape[0], 1)
    return losses.sum() / lists.mask.any(1).sum().clamp(min=1)
