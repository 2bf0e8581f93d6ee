"""The two terms of the error-free objective, ``soft_loss + hard_weight * hard_loss``."""

import math

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn.functional import binary_cross_entropy

from sortcore._lists import non_finite
from sortcore._lists.layout import reduced
from sortcore._lists.ties import Ties
from sortcore._runtime.checks import tie_rule, whole
from sortcore._runtime.execution import without_autocast
from sortcore._runtime.precision import as_exact_tensor, cast, working_type

BLOCK = 4  # items, as in the paper's Appendix C


def _checked(permutation: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    keys = as_exact_tensor(keys, permutation.device)
    if keys.ndim == 0 or permutation.shape != (*keys.shape, keys.shape[-1]):
        raise ValueError(
            "permutation must have shape (..., n, n) and keys (..., n), but they have "
            f"shapes {tuple(permutation.shape)} and {tuple(keys.shape)}."
        )
    return cast(permutation, working_type(permutation.dtype)), keys


def _matrix_of(order: Tensor, dtype: torch.dtype) -> Tensor:
    """The permutation matrix that puts item ``order[j]`` at position ``j``."""
    items = torch.arange(order.shape[-1], device=order.device)
    return (items[:, None] == order[..., None, :]).to(dtype)


def soft_loss(
    permutation: Tensor, keys: Tensor, *, ties: str = "any", reduction: str = "mean"
) -> Tensor:
    """The mean binary cross-entropy between a soft ``P`` and the true one (Eq. 17).

    Args:
        permutation: A sorter's ``P``, of shape (..., n, n).
        keys: Shape (..., n). Their ascending order is the true one.
        ties: With ``any``, the rows of items with equal keys are added up and judged as one.
            With ``stable``, as in the paper, those items must keep the order given.
        reduction: The ``mean`` or ``sum`` over the lists, or ``none`` for a value for each.

    >>> soft_loss(torch.full((2, 2), 0.5), torch.tensor([7, 3]))  # log 2
    tensor(0.6931)
    """
    permutation, keys = _checked(permutation, keys)
    tie_rule("ties", ties)
    if keys.numel() == 0:
        return reduced(permutation.sum((-2, -1)), reduction)
    if ties == "stable":
        weights, truth = permutation, _matrix_of(keys.argsort(stable=True), permutation.dtype)
    else:
        weights, truth = _with_tied_rows_merged(permutation, keys)
    # The cross-entropy raises on NaN and past 1. At a weight that has rounded to 1 its slope
    # is 1e12, which would swamp the true gradient, so such a weight gets none.
    weights = weights.where(weights < 1, 1).clamp(min=0)
    if unpack_dual(weights).tangent is not None:  # In forward mode it gives NaN at 0 and 1.
        weights = weights.clamp(torch.finfo(weights.dtype).tiny, 1 - torch.finfo(weights.dtype).eps)
    with without_autocast(weights):
        loss = binary_cross_entropy(weights, truth, reduction="none").mean((-2, -1))
    if not non_finite.known_finite(permutation):
        loss = non_finite.with_nan_of(loss, permutation)
    return reduced(non_finite.with_nan_of(loss, keys), reduction)


def _with_tied_rows_merged(permutation: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    """The weights and the truth, with the first of some equal items standing for them all."""
    true, n = Ties(keys), keys.shape[-1]
    leaders = true.order.gather(-1, true.first)
    index = leaders[..., None].expand_as(permutation)
    merged = torch.zeros_like(permutation).scatter_add(-2, index, permutation)
    truth = _matrix_of(leaders.gather(-1, true.order), permutation.dtype)
    # With all keys equal the merged row is 1, but rounding would leave it a gradient.
    return merged.where((true.size < n)[..., None] | (n == 1), truth), truth


def hard_loss(
    permutation: Tensor,
    keys: Tensor,
    items: Tensor,
    *,
    block: int = BLOCK,
    ties: str = "any",
    reduction: str = "mean",
) -> Tensor:
    """The squared error of the reordered items, block by block (Eq. 18, Appendix C).

    The unsorted items are cut into consecutive blocks; a single item left over joins the
    block before it. A block's rows of ``P``, less the columns that hold no 1, reorder its
    items. The loss adds up each block's mean squared error against the true order.

    Args:
        permutation: ``ErrorFreeSort``'s ``P``, of shape (..., n, n).
        keys: Shape (..., n). Their ascending order is the true one.
        items: What was scored, of shape (..., n, *rest).
        block: Items in a block. With ``n`` or more, the list is not split.
        ties: With ``any``, items with equal keys are right in the order that ``P`` gives them.
            With ``stable``, as in the paper, they must keep the order given.
        reduction: As for ``soft_loss``.

    >>> hard_loss(torch.eye(2), torch.tensor([7, 3]), items=torch.tensor([5.0, 2.0]))
    tensor(9.)
    """
    permutation, keys = _checked(permutation, keys)
    block = whole("block", block, least=2)
    tie_rule("ties", ties)
    if items.shape[: keys.ndim] != keys.shape:
        raise ValueError(
            f"items must have shape (*keys.shape, ...), but keys has shape "
            f"{tuple(keys.shape)} and items has shape {tuple(items.shape)}."
        )
    if items.numel() == 0:
        return reduced(permutation.sum((-2, -1)) * 0, reduction)
    n = keys.shape[-1]
    dtype = torch.promote_types(permutation.dtype, items.dtype)
    flat = cast(items, dtype).reshape(*keys.shape, math.prod(items.shape[keys.ndim :]))

    block_of = (torch.arange(n, device=keys.device) // block).clamp(max=max(n - 2, 0) // block)
    same_block = block_of[:, None] == block_of
    # All blocks at once: each one's small matrix lies on the diagonal of an n x n one.
    positions = permutation.argmax(dim=-1)
    columns = (block_of * n + positions).sort(dim=-1).values % n
    predicted = permutation.gather(-1, columns[..., None, :].expand_as(permutation)) * same_block
    untied = keys if ties == "stable" else Ties(keys).first * n + positions
    true_positions = untied.argsort(dim=-1, stable=True).argsort(dim=-1)
    truth = _matrix_of((block_of * n + true_positions).argsort(dim=-1), dtype)
    with without_autocast(flat):
        errors = ((predicted - truth).mT @ flat).square().mean(dim=-1)
    losses = (errors / same_block.sum(dim=-1)).sum(dim=-1)
    return reduced(non_finite.with_nan_of(losses, keys), reduction)
