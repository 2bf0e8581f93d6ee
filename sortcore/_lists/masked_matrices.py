"""The results for padded lists, from a matrix that is 0 at the items and positions of padding."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from sortcore._lists.padding import real_positions, without_padding
from sortcore._runtime.execution import is_eager
from sortcore._runtime.memory import require_room


def is_mostly_padding(mask: Tensor) -> bool:
    """Whether a call for each length is the cheaper way. Only on a CPU is it free to look."""
    if not (mask.is_cpu and is_eager(mask)):
        return False
    return bool(8 * mask.sum(1).square().sum() < mask.numel() * mask.shape[1])


def softmax_of_items(logits: Tensor, mask: Tensor | None) -> Tensor:
    """For logits (batch, n, positions): each real position's weights, over the real items."""
    if mask is None:
        return logits.softmax(dim=1)
    is_left_out = ~mask & mask.any(1, keepdim=True)
    shifts = torch.zeros_like(mask, dtype=logits.dtype).masked_fill(is_left_out, -math.inf)
    return (logits + shifts[:, :, None]).softmax(dim=1) * real_positions(mask)[
        :, None, : logits.shape[2]
    ]


def from_columns(
    columns: Callable[..., Tensor], output: str, x: Tensor, mask: Tensor, k: int, adapts: bool
) -> Tensor:
    """A sorter's output, where ``columns(x, k, mask)`` gives the first k columns of its matrix."""
    n, x = x.shape[1], without_padding(x, mask)
    k = min(k, n) if output in ("columns", "topk_weights") else n
    require_room(x, columns=k)
    if output == "topk_weights":
        return columns(-x, k, mask).sum(2).where(k < mask.sum(1, keepdim=True), mask)
    matrix = columns(x, k, mask)
    if output == "sort":
        return (x[:, None] @ matrix)[:, 0]
    if output == "rank":
        ranks = matrix @ torch.arange(1, n + 1, dtype=x.dtype, device=x.device)
        ranks = ranks / matrix.sum(2).where(mask, 1) if adapts else ranks
        return ranks.where(mask, _places_of_padding(mask))
    return matrix if output == "columns" else with_padding(matrix, mask)


def _places_of_padding(mask: Tensor) -> Tensor:
    """The ranks of the padding, which takes the last positions in its own order."""
    return mask.sum(1, keepdim=True) + (~mask).cumsum(1)


def with_padding(matrix: Tensor, mask: Tensor) -> Tensor:
    """The whole permutation matrix."""
    ranks = torch.arange(1, mask.shape[1] + 1, device=mask.device)
    return matrix + (_places_of_padding(mask).masked_fill(mask, 0)[:, :, None] == ranks)
