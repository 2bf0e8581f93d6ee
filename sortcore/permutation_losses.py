"""The two terms of the error-free objective, ``soft_loss + hard_weight * hard_loss``."""

import math

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy

from sortcore import non_finite
from sortcore.arguments import whole
from sortcore.execution import without_autocast
from sortcore.lists import cast, working_type

BLOCK = 4  # items, as in the paper's Appendix C


def _checked(permutation: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
    keys = torch.as_tensor(keys, device=permutation.device)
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


def soft_loss(permutation: Tensor, keys: Tensor) -> Tensor:
    """The mean binary cross-entropy between a soft ``P`` and the true one (Eq. 17).

    Args:
        permutation: A sorter's ``P``, of shape (..., n, n).
        keys: Shape (..., n). Their stable ascending order is the true one.
    """
    permutation, keys = _checked(permutation, keys)
    if keys.numel() == 0:
        return permutation.sum()
    truth = _matrix_of(keys.argsort(dim=-1, stable=True), permutation.dtype)
    # The cross-entropy raises on NaN and past 1. At a weight that has rounded to 1 its slope
    # is 1e12, which would swamp the true gradient, so such a weight gets none.
    weights = permutation.where(permutation < 1, 1).clamp(min=0)
    with without_autocast(weights):
        loss = binary_cross_entropy(weights, truth)
    if not non_finite.known_finite(permutation):
        loss = non_finite.with_nan_of(loss, permutation)
    return non_finite.with_nan_of(loss, keys)


def hard_loss(permutation: Tensor, keys: Tensor, items: Tensor, *, block: int = BLOCK) -> Tensor:
    """The squared error of the reordered items, block by block (Eq. 18, Appendix C).

    The unsorted items are cut into consecutive blocks; a single item left over joins the
    block before it. A block's rows of ``P``, less the columns that hold no 1, reorder its
    items. The loss adds up each block's mean squared error against the true order.

    Args:
        permutation: ``ErrorFreeSort``'s ``P``, of shape (..., n, n).
        keys: Shape (..., n). Their stable ascending order is the true one.
        items: What was scored, of shape (..., n, *rest).
        block: Items in a block. With ``n`` or more, the list is not split.
    """
    permutation, keys = _checked(permutation, keys)
    block = whole("block", block, least=2)
    if items.shape[: keys.ndim] != keys.shape:
        raise ValueError(
            f"items must have shape (*keys.shape, ...), but keys has shape "
            f"{tuple(keys.shape)} and items has shape {tuple(items.shape)}."
        )
    if items.numel() == 0:
        return permutation.sum() * 0
    n = keys.shape[-1]
    dtype = torch.promote_types(permutation.dtype, items.dtype)
    flat = cast(items, dtype).reshape(*keys.shape, math.prod(items.shape[keys.ndim :]))

    block_of = (torch.arange(n, device=keys.device) // block).clamp(max=max(n - 2, 0) // block)
    same_block = block_of[:, None] == block_of
    # All blocks at once: each one's small matrix lies on the diagonal of an n x n one.
    columns = (block_of * n + permutation.argmax(dim=-1)).sort(dim=-1).values % n
    predicted = permutation.gather(-1, columns[..., None, :].expand_as(permutation)) * same_block
    true_positions = keys.argsort(dim=-1, stable=True).argsort(dim=-1)
    truth = _matrix_of((block_of * n + true_positions).argsort(dim=-1), dtype)
    with without_autocast(flat):
        errors = ((predicted - truth).mT @ flat).square().mean(dim=-1)
    return non_finite.with_nan_of((errors / same_block.sum(dim=-1)).sum(dim=-1).mean(), keys)
