"""Sorting by each item's distance from each sorted value."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._lists.exact import exact_order
from sortcore._lists.masked_matrices import softmax_of_items, with_padding
from sortcore._lists.matrix_losses import soft_loss
from sortcore._lists.padding import on_top
from sortcore._lists.ties import Ties
from sortcore._runtime.checks import Check, sharpness
from sortcore._runtime.memory import require_room
from sortcore.sorter import Sorter


class SoftSort(Sorter):
    """One softmax over the items for each position (Prillo and Eisenschlos, 2020).

    ``P[:, j] = softmax_i(-|x_i - sort(x)_j| / temperature)``. Each position's weights sum to 1,
    but an item's need not: a rank may leave [1, n], and a top-k weight may pass 1. The gradient
    is the true one. ``loss`` is ``soft_loss`` of ``P``.

    Args:
        temperature: The paper's tau. Scores much further apart than this are sorted almost
            exactly. Without it, the sorter adapts to each list, and a rank is the item's mean
            position.
        standardize: Measure a given temperature in halves of each list's spread.

    >>> SoftSort(1.0).sort(torch.tensor([2.0, 1.0]))
    tensor([1.2689, 1.7311])
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _nominal_sharpness = 1.0
    _shortcuts = ("columns", "masked_columns")

    def __init__(
        self,
        temperature: float | Tensor | None = None,
        *,
        standardize: bool = False,
        hard: bool = False,
    ) -> None:
        super().__init__(standardize=standardize, hard=hard)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._leading_columns(x, x.shape[1])

    def _leading_columns(self, x: Tensor, k: int, mask: Tensor | None = None) -> Tensor:
        order = exact_order(x, mask)
        x = on_top(x, mask)
        ascending = x.gather(1, order)
        gaps = x[:, :, None] - ascending[:, None, :k]
        if self._adapts:  # The same distances, but with a slope at which equal scores can part.
            distances = (
                gaps * (order.argsort()[:, :, None] - torch.arange(k, device=x.device)).sign()
            )
        else:
            distances = gaps.abs()
        return softmax_of_items(distances / -self._sharpness("temperature"), mask)

    def _list_losses(
        self, scores: Tensor, keys: Tensor, ties: str, mask: Tensor | None = None
    ) -> Tensor:
        require_room(scores)
        if mask is None:
            return super()._list_losses(scores, keys, ties)
        # The padding is in its right place, so it only dilutes the mean.
        true, width, n = (
            Ties(keys, mask, ties),
            scores.shape[1],
            mask.sum(1, keepdim=True).clamp(min=1),
        )
        matrix = with_padding(self._leading_columns(scores, width, mask), mask)
        losses = soft_loss(matrix, true.first, ties=ties, reduction="none")
        return losses * (((true.size < n) & mask).any(1) * width**2) / n[:, 0] ** 2

    def _standard_spread(self, output: str, n: Any) -> Any:
        return 2.0

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return 2.0, (1 + 1.5 * levels.log()) / n

    def _adapted_spread(self, output: str, n: Any) -> Any:
        return 18 * n / (n + 6)
