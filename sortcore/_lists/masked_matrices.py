"""The results for padded lists, from a matrix that is 0 at the items and positions of padding."""

import math

import torch
from torch import Tensor

from sortcore._lists.padding import real_positions


def softmax_of_items(logits: Tensor, mask: Tensor | None) -> Tensor:
    """For logits (batch, n, positions): each real position's weights, over the real items."""
    if mask is None:
        return logits.softmax(dim=1)
    is_left_out = ~mask & mask.any(1, keepdim=True)
    shifts = torch.zeros_like(mask, dtype=logits.dtype).masked_fill(is_left_out, -math.inf)
    return (logits + shifts[:, :, None]).softmax(dim=1) * real_positions(mask)[
        :, None, : logits.shape[2]
    ]


def places_of_padding(mask: Tensor) -> Tensor:
    """The ranks of the padding, which takes the last positions in its own order."""
    return mask.sum(1, keepdim=True) + (~mask).cumsum(1)


def with_padding(matrix: Tensor, mask: Tensor) -> Tensor:
    """The whole permutation matrix."""
    ranks = torch.arange(1, mask.shape[1] + 1, device=mask.device)
    return matrix + (places_of_padding(mask).masked_fill(mask, 0)[:, :, None] == ranks)
