"""How often scores put a list in the right order."""

import torch
from torch import Tensor


def _right_positions(scores: Tensor, keys: Tensor, strict: bool, dim: int) -> Tensor:
    scores = torch.as_tensor(scores)
    keys = torch.as_tensor(keys, device=scores.device)
    if scores.shape != keys.shape:
        raise ValueError(
            "scores and keys must have one shape, but have shapes "
            f"{tuple(scores.shape)} and {tuple(keys.shape)}."
        )
    order = scores.argsort(dim=dim, stable=True)
    sorted_keys, true_order = keys.sort(dim=dim, stable=True)
    right = order == true_order if strict else keys.gather(dim, order) == sorted_keys
    # A list with a NaN has no order, and must not score by luck.
    return right & ~(scores.isnan() | keys.isnan()).any(dim=dim, keepdim=True)


def acc_em(scores: Tensor, keys: Tensor, *, strict: bool = True, dim: int = -1) -> Tensor:
    """The share of lists that ``scores`` order entirely right, in [0, 1] (Eq. 19).

    Args:
        scores, keys: Tensors of one shape. The true order is the keys' stable order.
        strict: If False, items with equal keys may come in either order.
        dim: The dimension along which the lists lie. One with a NaN counts as wrong.
    """
    right = _right_positions(scores, keys, strict, dim).all(dim=dim)
    return right.sum() / right.numel()


def acc_ew(scores: Tensor, keys: Tensor, *, strict: bool = True, dim: int = -1) -> Tensor:
    """The share of positions that hold the right item, in [0, 1] (Eq. 20). See ``acc_em``."""
    right = _right_positions(scores, keys, strict, dim)
    return right.sum() / right.numel()
