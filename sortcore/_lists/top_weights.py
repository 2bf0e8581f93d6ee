"""Top-k weights from a matrix or from ranks, for an int k or a tensor (batch, 1)."""

from typing import Any

import torch
from torch import Tensor

from sortcore._lists.padding import lengths, without_padding


def last_columns(matrix: Tensor, mask: Tensor | None, k: Any) -> Tensor:
    """Each real item's weight on the last k real positions, which is 1 if those are all."""
    n = lengths(matrix, mask)
    positions = torch.arange(matrix.shape[2], device=matrix.device)
    is_last = ((positions >= n - k) & (positions < n)).to(matrix.dtype)
    weights = (matrix @ is_last[..., None])[..., 0]
    return without_padding(weights.where(k < n, 1), mask)


def nearest_weights(ranks: Tensor, k: int | Tensor) -> Tensor:
    """``clamp(ranks - level, 0, 1)``, with the level at which each row sums to ``k``."""
    n = ranks.shape[1]
    # The sum is piecewise linear in the level: an item leaves 1 at rank - 1, and is 0 at rank.
    corners, origin = torch.cat([ranks - 1, ranks], dim=1).sort(dim=1, stable=True)
    falling = torch.where(origin < n, 1, -1).cumsum(dim=1)
    sums = n - (falling.roll(1, dims=1) * corners.diff(dim=1, prepend=corners[:, :1])).cumsum(dim=1)
    last = (sums >= k).sum(dim=1, keepdim=True) - 1
    level = (corners + (sums - k) / falling.clamp(min=1)).gather(1, last)
    return (ranks - level).clamp(0, 1)
