"""Sorting as one softmax over the items for each position."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.ties import Ties
from sortcore._runtime.checks import Check, sharpness
from sortcore.sorter import Sorter


class NeuralSort(Sorter):
    """The unimodal relaxation of a permutation matrix (Grover et al., 2019).

    ``P[:, j] = softmax_i(((2j - n - 1) x_i - sum_k |x_i - x_k|) / temperature)``, with ``j``
    from 1. Each position's weights sum to 1, but an item's need not: a rank may leave
    [1, n], and a top-k weight may pass 1. The gradient is the true one. ``loss`` is the
    cross-entropy of each position.

    Args:
        temperature: The paper's tau. Scores much further apart than this are sorted almost
            exactly. Without it, the sorter adapts to each list, and a rank is the item's mean
            position.
        standardize: With a given temperature, give each list a spread of ``sqrt(8 / n)``.

    >>> NeuralSort(1.0).rank(torch.tensor([2.0, 1.0]))
    tensor([1.7311, 1.2689])
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _nominal_sharpness = 1.0
    _shortcuts = ("columns",)

    def __init__(
        self, temperature: float | Tensor | None = None, *, standardize: bool = False
    ) -> None:
        super().__init__(standardize=standardize)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._logits(x).softmax(dim=1)

    def _list_losses(self, scores: Tensor, keys: Tensor, ties: str) -> Tensor:
        logarithms, true = self._logits(scores).log_softmax(dim=1), Ties(keys, rule=ties)
        if ties == "stable":
            return -logarithms.gather(1, true.order[:, None]).mean((1, 2))
        # A position is right with any of the items that may take it.
        likelihoods = logarithms.masked_fill(~true.allowed(), -math.inf).logsumexp(dim=1)
        return -likelihoods.where(true.size < keys.shape[1], 0).mean(1)

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        # As _logits, with each item's summed distance from running sums in place of all pairs.
        change, n, ties = x - x.detach(), x.shape[1], Ties(x)
        before = pad(change.gather(1, ties.order).cumsum(1), (1, 0))
        lower, higher = before.gather(1, ties.first), before[:, -1:] - before.gather(1, ties.stop)
        distances = change * (ties.first + ties.stop - n) - lower + higher
        slopes = torch.arange(1 - n, n, 2, dtype=x.dtype, device=x.device)[:k]
        logits = _shortfalls(x.detach(), k) + (change[:, :, None] * slopes - distances[:, :, None])
        return (logits / self._sharpness("temperature")).softmax(dim=1)

    def _standard_spread(self, output: str, n: Any) -> Any:
        return (8 / n) ** 0.5

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return self._standard_spread("loss", n) / (1 + 6 / levels), levels**0.6

    def _adapted_spread(self, output: str, n: Any) -> Any:
        return 16 / (1 + n**0.5)  # The logits steepen as a list grows.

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
        logits = _shortfalls(fixed, n) + (change[:, :, None] * slopes - distances)
        return logits / self._sharpness("temperature")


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
