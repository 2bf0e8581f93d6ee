"""Losses and statistics that are built on any sorter's soft ranks or soft-sorted values."""

import math
from functools import partial

import torch
from torch import Tensor

from sortcore._lists.groups import Groups
from sortcore._lists.layout import Lists, cast, result_type
from sortcore._lists.ties import Ties
from sortcore._runtime.advice import warn_once
from sortcore._runtime.checks import one_of, whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import widened
from sortcore.fast_sort import FastSort
from sortcore.sorter import Sorter

# Soft ranks that vary by less than this, in ranks squared, count as constant.
_LEAST_SPREAD = 1e-12
_LONGEST_WHEN_EXACT = 32
_FAST_SORT = FastSort()
_squashing = one_of(("relative", "logistic"))


def spearman(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """Spearman's correlation of each list, of shape (*other dims), differentiable in ``scores``.

    It is Pearson's correlation between the soft ranks of ``scores`` and the exact ranks of
    ``targets``, in which equal targets share their mean rank. It is 0 if either is constant.

    Args:
        scores, targets: Of one shape, with the lists along ``dim``.
        sorter: Ranks the scores. By default ``FastSort()``.
        mask: True at real items.
        groups: An id for each item of flat scores. The lists come in ascending order of the ids.
    """
    if groups is not None:
        each = partial(spearman, sorter=sorter)
        return Groups(groups, scores, dim, mask, targets=targets).by_group(each)
    lists = non_empty(Lists(scores, dim, mask))
    soft, exact = (_centred(ranks, lists) for ranks in _both_ranks(lists, targets, sorter))
    spreads = soft.square().sum(1) * exact.square().sum(1)
    # A network gives equal scores different ranks, so the scores themselves are asked too.
    highest = lists.without_padding(lists.rows, -math.inf).amax(1)
    lowest = lists.without_padding(lists.rows, math.inf).amin(1)
    constant = (spreads < _LEAST_SPREAD) | ((highest == lowest) & ~spreads.isnan())
    correlation = ((soft * exact).sum(1) * spreads.masked_fill(constant, 1).rsqrt()).clamp(-1, 1)
    return cast(correlation.masked_fill(constant, 0), lists.rank_type).reshape(lists.outer)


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
    training. The arguments are those of ``spearman``.
    """
    if groups is not None:
        each = partial(spearman_loss, sorter=sorter)
        return Groups(groups, scores, dim, mask, targets=targets).mean(each)
    lists = non_empty(Lists(scores, dim, mask))
    soft, exact = _both_ranks(lists, targets, sorter)
    errors = lists.without_padding(soft - exact)
    return lists.mean(errors.square().sum(1) / 2)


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
    """
    _squashing("squash", squash)
    if groups is not None:
        grouped, k = Groups(groups, scores, dim, mask), whole("k", k)
        return grouped.mean(
            lambda x, labels, mask: topk_loss(
                x, labels, min(k, x.shape[1]), sorter=sorter, squash=squash, mask=mask
            ),
            _checked_labels(labels, (grouped.count,), grouped.device),
        )
    lists = non_empty(Lists(scores, dim, mask))
    k = whole("k", k, 1, lists.n)
    labels = _checked_labels(labels, lists.outer, lists.rows.device)
    classes = torch.arange(lists.n, device=labels.device)
    is_true = lists.without_padding(classes == labels.reshape(-1, 1))
    unlabelled = ~is_true.any(1) if lists.mask is None else ~is_true.any(1) & lists.mask.any(1)
    if labels.is_cpu and is_eager(labels) and unlabelled.any():
        raise ValueError(
            f"labels must name real classes from 0 to {lists.n - 1}, "
            f"but one is {int(labels.reshape(-1)[unlabelled][0])}."
        )
    real = lists.without_padding(lists.rows)
    if squash == "relative":
        squashed = _relative_to_true_class(real, is_true)
    else:
        squashed = real.sigmoid() * (lists.lengths() if sorter is None else 1)
    ranks = checked_sorter(sorter, lists, _FAST_SORT).rank(
        squashed, descending=True, mask=lists.mask
    )
    shortfalls = (ranks.where(is_true, 0).sum(1) - k).relu()
    return lists.mean(shortfalls.masked_fill(unlabelled, math.nan))


def _checked_labels(labels: Tensor, shape: tuple[int, ...], device: torch.device) -> Tensor:
    labels = torch.as_tensor(labels, device=device)
    if labels.is_floating_point() or labels.shape != shape:
        raise ValueError(
            f"labels must be one integer for each list, of shape {shape}, "
            f"but are {labels.dtype} of shape {tuple(labels.shape)}."
        )
    return labels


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
    """
    if groups is not None:
        width = whole("trim", trim, 0, max(len(x) - 1, 0)) + 1
        each = partial(trimmed_mean, trim=trim, sorter=sorter)
        return Groups(groups, x, dim, mask, least_width=width).by_group(each)
    lists = non_empty(Lists(x, dim, mask))
    trim = whole("trim", trim, 0, lists.n - 1)
    values = checked_sorter(sorter, None, _FAST_SORT).sort(lists.rows, mask=lists.mask)
    if lists.mask is None:
        means = values[:, : lists.n - trim].mean(1)
    else:
        counts = lists.mask.sum(1) - trim
        kept = torch.arange(lists.n, device=values.device) < counts[:, None]
        means = (values.where(kept, 0).sum(1) / counts.clamp(min=1)).where(counts > 0, math.nan)
    return cast(means, lists.dtype).reshape(lists.outer)


def non_empty(lists: Lists) -> Lists:
    if lists.n == 0:
        raise ValueError(f"An empty list has no ranks and no mean, but the shape is {lists.shape}.")
    return lists


def checked_sorter(sorter: Sorter | None, lists: Lists | None, default: Sorter) -> Sorter:
    """The sorter to use. Give ``lists`` if a loss is built on their ranks."""
    if sorter is None:
        return default
    if not isinstance(sorter, Sorter):
        raise TypeError(f"sorter must be a Sorter, such as FastSort(), but is {sorter!r}.")
    is_trained = lists is not None and lists.rows.requires_grad and lists.n > _LONGEST_WHEN_EXACT
    if is_trained and sorter._gives_exact_results and not sorter._standardizes:
        warn_once(
            sorter,
            f"A loss on the ranks of {type(sorter).__name__} trains badly on long lists. Its ranks "
            "are exact however close the scores are, so nothing stops the gradient from drawing "
            "the scores together. Give it standardize=True, or use LapSum(standardize=True).",
        )
    return sorter


def _both_ranks(lists: Lists, targets: Tensor, sorter: Sorter | None) -> tuple[Tensor, Tensor]:
    """The scores' soft ranks and the targets' exact ones, each of shape (batch, n)."""
    targets = lists.paired("targets", targets)
    result_type(targets.dtype)  # Refuses complex numbers.
    exact = Ties(targets, lists.mask).mean_ranks(lists.rows.dtype)
    soft = checked_sorter(sorter, lists, _FAST_SORT).rank(lists.rows, mask=lists.mask)
    return soft, exact.masked_fill(targets.isnan(), math.nan)


def _centred(ranks: Tensor, lists: Lists) -> Tensor:
    # In float32, the spreads' product overflows from a few million items.
    ranks = widened(lists.without_padding(ranks))
    return lists.without_padding(ranks - ranks.sum(1, keepdim=True) / lists.lengths())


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
