"""The usual losses of learning to rank, which a study names as `sortsweep.losses:mse` and so on.

They are plain functions, as a user's own would be. Each takes scores, keys and a mask of shape
(lists, n). The mask is True at real items, and a higher key should get a higher score.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # planning imports this module, and torch would take it seconds
    from torch import Tensor

__all__ = ["listnet", "mse", "pairwise_logistic"]


def mse(scores: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """The mean squared difference between an item's score and its key."""
    return (scores - keys.to(scores.dtype))[mask].square().mean()


def pairwise_logistic(scores: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """RankNet's loss (Burges et al., 2005), averaged over each list's pairs of unequal keys."""
    pairs = (keys[:, :, None] > keys[:, None]) & mask[:, :, None] & mask[:, None]
    lists, better, worse = pairs.nonzero(as_tuple=True)
    gaps = scores[lists, worse] - scores[lists, better]
    losses = gaps.logaddexp(gaps.new_zeros(()))
    return (losses / pairs.sum((1, 2))[lists]).sum() / len(scores)


def listnet(scores: Tensor, keys: Tensor, mask: Tensor) -> Tensor:
    """The cross-entropy between the softmax of the keys and of the scores (Cao et al., 2007)."""
    wanted = keys.to(scores.dtype).masked_fill(~mask, -math.inf).softmax(1)
    logarithms = scores.masked_fill(~mask, -math.inf).log_softmax(1).masked_fill(~mask, 0)
    return -(wanted * logarithms).sum(1).mean()


# Raise a loss's revision when its results change by more than rounding.
vars(mse)["revision"] = 1
vars(pairwise_logistic)["revision"] = 1
vars(listnet)["revision"] = 1
