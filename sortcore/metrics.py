"""How well scores order their lists."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from sortcore._lists.groups import lists_of
from sortcore._lists.padding import lengths, without_padding
from sortcore._lists.ties import Ties, shared_by_ties
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import as_exact_tensor, cast, result_type, widened
from sortcore._runtime.torch_internals import is_forward_mode
from sortcore.lap_sum import LapSum
from sortcore.sorter import Sorter

# Soft ranks that vary by less than this, in ranks squared, count as constant.
_LEAST_SPREAD = 1e-12
_DEFAULT_SORTER = LapSum()

# From the orders of scores and keys, and a mask: how much is right in each list, and out of what.
_Tally = Callable[[Ties, Ties, Tensor, bool], tuple[Tensor, Tensor]]


def spearman(
    scores: Tensor,
    targets: Tensor,
    *,
    sorter: Sorter | None = None,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """Spearman's correlation of each list, of shape (*other dims), as SciPy gives it.

    It is Pearson's correlation between the ranks of ``scores`` and of ``targets``, in which equal
    values share their mean rank. It is 0 if either is constant.

    Args:
        scores, targets: Of one shape, with the lists along ``dim``.
        sorter: Gives soft ranks of the scores in place of the exact ones. Without it, the value
            is exact, and its gradient is that of the soft ranks of ``LapSum()``.
        mask: True at real items.
        groups: An id for each item of flat scores. The lists come in ascending order of the ids.

    >>> spearman(torch.tensor([0.01, 0.9, 0.02]), torch.tensor([1, 2, 3]))
    tensor(0.5000)
    """

    def correlations(rows: Tensor, mask: Tensor | None, targets: Tensor) -> Tensor:
        true = exact_ranks(targets, mask, rows.dtype)

        def through(sorter: Sorter | None) -> Tensor:
            if sorter is None:
                return _correlation(rows, mask, exact_ranks(rows, mask, rows.dtype), true)
            return _correlation(rows, mask, soft_ranks(sorter, rows, mask), true)

        return exact_unless_given(sorter, rows, through)

    lists = lists_of(scores, dim, mask, groups).non_empty().with_an_order()
    return cast(lists.by_list(correlations, lists.paired("targets", targets)), lists.rank_type)


def acc_em(
    scores: Tensor,
    keys: Tensor,
    *,
    strict: bool = True,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The share of lists that ``scores`` order entirely right, in [0, 1] (Eq. 19).

    Args:
        scores, keys: Tensors of one shape, with the lists along ``dim``. A list with a NaN
            counts as wrong.
        strict: If True, as in the paper, equal keys and equal scores both stand in the order
            given. If False, equal keys may come in either order, and equal scores get the
            accuracy that putting them in a random order has on average.
        mask: True at real items. A list with none is left out.
        groups: An id for each item of flat scores. The items with one id are a list.

    >>> acc_em(torch.tensor([[1.0, 2.0], [2.0, 1.0]]), keys=torch.tensor([[5, 7], [5, 7]]))
    tensor(0.5000)
    """
    return _share(_right_lists, scores, keys, strict, dim, mask, groups)


def acc_ew(
    scores: Tensor,
    keys: Tensor,
    *,
    strict: bool = True,
    dim: int = -1,
    mask: Tensor | None = None,
    groups: Tensor | None = None,
) -> Tensor:
    """The share of positions that hold the right item, in [0, 1] (Eq. 20). See ``acc_em``.

    >>> acc_ew(torch.tensor([1.0, 2.0, 4.0, 3.0]), keys=torch.arange(4))
    tensor(0.5000)
    """
    return _share(_right_positions, scores, keys, strict, dim, mask, groups)


def checked_sorter(sorter: Sorter | None) -> Sorter:
    """``sorter``, or ``LapSum()``."""
    if sorter is not None and not isinstance(sorter, Sorter):
        raise TypeError(f"sorter must be a Sorter, such as LapSum(), but is {sorter!r}.")
    return _DEFAULT_SORTER if sorter is None else sorter


def exact_unless_given(
    sorter: Sorter | None, rows: Tensor, through: Callable[[Sorter | None], Tensor]
) -> Tensor:
    """A measure ``through`` the sorter. With none it is exact, with the default one's gradient."""
    value = through(sorter)
    may_be_derived = rows.requires_grad or not is_eager(rows) or is_forward_mode()
    if sorter is not None or not may_be_derived:
        return value
    soft = through(_DEFAULT_SORTER)
    return value + (soft - soft.detach())


def soft_ranks(sorter: Sorter | None, rows: Tensor, mask: Tensor | None) -> Tensor:
    """The ascending ranks, which equal scores share, as they do in an exact metric."""
    sorter = checked_sorter(sorter)
    return fair_to_ties(sorter, sorter.rank(rows, mask=mask), rows, mask)


def fair_to_ties(sorter: Sorter, results: Tensor, rows: Tensor, mask: Tensor | None) -> Tensor:
    """An exact sorter puts equal scores in the order given, which a metric must not reward."""
    is_stable = sorter._gives_exact_results and sorter._standardizes
    return shared_by_ties(results, rows, mask) if is_stable else results


def exact_ranks(values: Tensor, mask: Tensor | None, dtype: torch.dtype) -> Tensor:
    result_type(values.dtype)  # Refuses complex numbers.
    return Ties(values, mask).mean_ranks(dtype).masked_fill(values.isnan(), math.nan)


def _correlation(scores: Tensor, mask: Tensor | None, ranks: Tensor, true: Tensor) -> Tensor:
    ranks, true = centred(ranks, mask), centred(true, mask)
    spreads = ranks.square().sum(1) * true.square().sum(1)
    # A network gives equal scores different ranks, so the scores themselves are asked too.
    highest = without_padding(scores, mask, -math.inf).amax(1)
    lowest = without_padding(scores, mask, math.inf).amin(1)
    constant = (spreads < _LEAST_SPREAD) | ((highest == lowest) & ~spreads.isnan())
    values = (ranks * true).sum(1) * spreads.masked_fill(constant, 1).rsqrt()
    return values.clamp(-1, 1).masked_fill(constant, 0)


def centred(ranks: Tensor, mask: Tensor | None) -> Tensor:
    # In float32, the spreads' product overflows from a few million items.
    ranks = widened(without_padding(ranks, mask))
    return without_padding(ranks - ranks.sum(1, keepdim=True) / lengths(ranks, mask), mask)


def _share(
    tally: _Tally,
    scores: Tensor,
    keys: Tensor,
    strict: bool,
    dim: int,
    mask: Tensor | None,
    groups: Tensor | None,
) -> Tensor:
    # The scores come twice, since even float64 would merge the largest integers.
    def counts(_: Tensor, mask: Tensor | None, scores: Tensor, keys: Tensor) -> Tensor:
        real = torch.ones_like(scores, dtype=torch.bool) if mask is None else mask
        given, true = (Ties(x, real, "stable" if strict else "any") for x in (scores, keys))
        right, total = tally(given, true, real, strict)
        # A list with a NaN has no order, and must not score by luck.
        spoiled = ((scores.isnan() | keys.isnan()) & real).any(1)
        return torch.stack([right.masked_fill(spoiled, 0), widened(total)], dim=1)

    scores = as_exact_tensor(scores).detach()
    lists = lists_of(scores, dim, mask, groups).with_an_order()
    sums = lists.by_list(counts, scores, lists.paired("keys", keys)).reshape(-1, 2).sum(0)
    return (sums[0] / sums[1]).to(torch.get_default_dtype())


def _right_positions(given: Ties, true: Ties, real: Tensor, strict: bool) -> tuple[Tensor, Tensor]:
    overlap = (given.stop.minimum(true.stop) - given.first.maximum(true.first)).clamp(min=0)
    return (widened(overlap * real) / given.size).sum(1), real.sum(1)


def _right_lists(given: Ties, true: Ties, real: Tensor, strict: bool) -> tuple[Tensor, Tensor]:
    counted = real.any(1)
    if strict:
        return widened((given.first == true.first).all(1) & counted), counted
    # Fill the positions in turn, as luckily as the scores allow. At each, the chance of a right
    # item is those left with this score and this key, over those left with this score.
    lucky = Ties(given.first * real.shape[1] + true.first)
    position = lucky.order.argsort(dim=1)
    chances = widened(lucky.stop - position) / (given.stop - position)
    is_right = (true.first <= position) & (position < true.stop)
    return (chances * is_right).prod(1) * counted, counted
