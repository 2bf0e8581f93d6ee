"""NeuralSort in plain PyTorch: the definition that the kernel of its loss is held to.

The formula subtracts large sums, so an offset or one outlier would round the order away. It is
piecewise linear, though. So the values come from a form that does not cancel, and the derivatives
from the formula, applied to a change of zero.
"""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.padding import lengths, on_top, real_positions, without_padding
from sortcore._lists.ties import Ties
from sortcore._runtime.memory import require_room


def logits(x: Tensor, mask: Tensor | None, k: int) -> Tensor:
    """Of each item at the first k positions, (batch, n, k), at a temperature of 1."""
    fixed, n = x.detach(), lengths(x, mask)
    change = without_padding(x - fixed, mask)
    if mask is None and k == n:  # Fewer operators, all of which can be exported.
        signs = (fixed[:, :, None] - fixed[:, None]).sign()
        distances = change * signs.sum(2) - (signs @ change[:, :, None])[:, :, 0]
    else:
        ties = Ties(x, mask)
        before = pad(change.gather(1, ties.order).cumsum(1), (1, 0))
        lower, higher = before.gather(1, ties.first), before[:, -1:] - before.gather(1, ties.stop)
        distances = change * (ties.first + ties.stop - n) - lower + higher
    slopes = torch.arange(k, dtype=x.dtype, device=x.device) * 2 + 1
    linear = change[:, :, None] * slopes - (distances + change * n)[:, :, None]
    return _shortfalls(on_top(fixed, mask), k) + linear


def plain_loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, temperature: float | Tensor, ties: str
) -> Tensor:
    """The mean cross-entropy of each list's positions."""
    require_room(scores)
    true, n = Ties(keys, mask, ties), lengths(scores, mask)
    scaled = logits(scores, mask, scores.shape[1]) / temperature
    if mask is not None:  # A position of padding is not judged, so it may have any item.
        scaled = scaled.masked_fill(~mask[:, :, None] & real_positions(mask)[:, None], -math.inf)
    logarithms = scaled.log_softmax(dim=1)
    if ties == "stable":
        likelihoods = logarithms.gather(1, true.order[:, None])[:, 0]
    else:  # A position is right with any of the items that may take it.
        likelihoods = logarithms.masked_fill(~true.allowed(), -math.inf).logsumexp(dim=1)
    counts = without_padding(true.size < n, mask).gather(1, true.order)
    return -(likelihoods.where(counts, 0) / n).sum(1)


def _shortfalls(x: Tensor, k: int) -> Tensor:
    """How far each item's logit lies below the best at the first k positions: (batch, n, k).

    From the m-th smallest item to the next, position j's logit moves by their gap times
    2(j - m) - 1. So it climbs up to item j and then falls, and each side is a sum of one sign.
    """
    ascending, order = x.sort()
    positions = torch.arange(x.shape[1], device=x.device)
    steps = ascending.diff()[:, :, None] * (2 * (positions[:k] - positions[:-1, None]) - 1)
    still_to_climb = pad(steps.clamp(min=0).flip(1).cumsum(1).flip(1), (0, 0, 0, 1))
    fallen = pad(steps.clamp(max=0).cumsum(1), (0, 0, 1, 0))
    by_rank = fallen - still_to_climb
    return by_rank.gather(1, order.argsort()[:, :, None].expand_as(by_rank))
