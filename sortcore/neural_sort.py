"""Sorting as one softmax over the items for each position."""

from typing import ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore.arguments import Check, positive
from sortcore.sorter import Sorter


class NeuralSort(Sorter):
    """The unimodal relaxation of a permutation matrix (Grover et al., 2019).

    ``P[:, j] = softmax_i(((2j - n - 1) x_i - sum_k |x_i - x_k|) / temperature)``, with ``j``
    from 1. Each position's weights sum to 1, but an item's need not: a rank may leave
    [1, n], and a top-k weight may pass 1. The gradient is the true one. ``loss`` is the
    cross-entropy of each position.

    Args:
        temperature: The paper's tau. Scores much further apart than this are sorted almost
            exactly.
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": positive}

    def __init__(self, temperature: float = 1.0) -> None:
        super().__init__()
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._logits(x).softmax(dim=1)

    def batch_loss(self, scores: Tensor, keys: Tensor) -> Tensor:
        true_items = keys.argsort(dim=1, stable=True)
        return -self._logits(scores).log_softmax(dim=1).gather(1, true_items[:, None]).mean()

    def _logits(self, x: Tensor) -> Tensor:
        # The formula subtracts large sums, so an offset or one outlier would round the order
        # away. It is piecewise linear, though: take the values from a form that does not
        # cancel, and the derivatives from the formula, applied to a change of zero.
        fixed = x.detach()
        change = x - fixed
        n = x.shape[1]
        slopes = torch.arange(1 - n, n, 2, dtype=x.dtype, device=x.device)
        signs = (fixed[:, :, None] - fixed[:, None]).sign()
        distances = (signs * (change[:, :, None] - change[:, None])).sum(-1, keepdim=True)
        return (_shortfalls(fixed) + (change[:, :, None] * slopes - distances)) / self.temperature


def _shortfalls(x: Tensor) -> Tensor:
    """How far each item's logit lies below the best at each position: (batch, n, n), at most 0.

    From the m-th smallest item to the next, position j's logit moves by their gap times
    2(j - m) - 1. So it climbs up to item j and then falls, and each side is a sum of one sign.
    """
    ascending, order = x.sort(stable=True)
    positions = torch.arange(x.shape[1], device=x.device)
    steps = ascending.diff()[:, :, None] * (2 * (positions - positions[:-1, None]) - 1)
    still_to_climb = pad(steps.clamp(min=0).flip(1).cumsum(1).flip(1), (0, 0, 0, 1))
    fallen = pad(steps.clamp(max=0).cumsum(1), (0, 0, 1, 0))
    by_rank = fallen - still_to_climb
    return by_rank.gather(1, order.argsort()[:, :, None].expand_as(by_rank))
