"""How often scores put a list in the right order."""

from collections.abc import Callable

import torch
from torch import Tensor

from sortcore._lists.groups import Groups
from sortcore._lists.layout import Lists, as_exact_tensor
from sortcore._lists.ties import Ties
from sortcore._runtime.precision import widened

# From scores, keys and a mask, each (batch, n): how much is right in each list, and out of what.
_Tally = Callable[[Tensor, Tensor, Tensor, bool], tuple[Tensor, Tensor]]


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
    """The share of positions that hold the right item, in [0, 1] (Eq. 20). See ``acc_em``."""
    return _share(_right_positions, scores, keys, strict, dim, mask, groups)


def _share(
    tally: _Tally,
    scores: Tensor,
    keys: Tensor,
    strict: bool,
    dim: int,
    mask: Tensor | None,
    groups: Tensor | None,
) -> Tensor:
    scores = as_exact_tensor(scores).detach()
    keys = as_exact_tensor(keys, scores.device)
    if scores.shape != keys.shape:
        raise ValueError(
            "scores and keys must have one shape, but have shapes "
            f"{tuple(scores.shape)} and {tuple(keys.shape)}."
        )

    def counts(scores: Tensor, keys: Tensor, mask: Tensor | None, dim: int = -1) -> Tensor:
        lists = Lists(scores, dim, mask)
        scores, keys = lists.paired("scores", scores), lists.paired("keys", keys)
        real = torch.ones_like(scores, dtype=torch.bool) if lists.mask is None else lists.mask
        right, total = tally(scores, keys, real, strict)
        # A list with a NaN has no order, and must not score by luck.
        spoiled = ((scores.isnan() | keys.isnan()) & real).any(1)
        return torch.stack([right.masked_fill(spoiled, 0), widened(total)], dim=1)

    if groups is None:
        sums = counts(scores, keys, mask, dim).sum(0)
    else:
        sums = Groups(groups, scores, dim, mask, keys=keys).by_group(counts).sum(0)
    return (sums[0] / sums[1]).to(torch.get_default_dtype())


def _right_positions(
    scores: Tensor, keys: Tensor, real: Tensor, strict: bool
) -> tuple[Tensor, Tensor]:
    given, true = (Ties(x, real, "stable" if strict else "any") for x in (scores, keys))
    overlap = (given.stop.minimum(true.stop) - given.first.maximum(true.first)).clamp(min=0)
    return (widened(overlap * real) / given.size).sum(1), real.sum(1)


def _right_lists(scores: Tensor, keys: Tensor, real: Tensor, strict: bool) -> tuple[Tensor, Tensor]:
    given, true = (Ties(x, real, "stable" if strict else "any") for x in (scores, keys))
    counted = real.any(1)
    if strict:
        return widened((given.first == true.first).all(1) & counted), counted
    # Fill the positions in turn, as luckily as the scores allow. At each, the chance of a right
    # item is those left with this score and this key, over those left with this score.
    lucky = Ties(given.first * scores.shape[1] + true.first)
    position = lucky.order.argsort(dim=1)
    chances = widened(lucky.stop - position) / (given.stop - position)
    is_right = (true.first <= position) & (position < true.stop)
    return (chances * is_right).prod(1) * counted, counted
