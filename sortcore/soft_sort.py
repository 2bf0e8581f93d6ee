"""Sorting by each item's distance from each sorted value."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._runtime.checks import Check, sharpness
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
    _shortcuts = ("columns",)

    def __init__(
        self, temperature: float | Tensor | None = None, *, standardize: bool = False
    ) -> None:
        super().__init__(standardize=standardize)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._leading_columns(x, x.shape[1])

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        ascending, order = x.sort(stable=True)
        gaps = x[:, :, None] - ascending[:, None, :k]
        if self._adapts:  # The same distances, but with a slope at which equal scores can part.
            distances = (
                gaps * (order.argsort()[:, :, None] - torch.arange(k, device=x.device)).sign()
            )
        else:
            distances = gaps.abs()
        return (-distances / self._sharpness("temperature")).softmax(dim=1)

    def _standard_spread(self, output: str, n: Any) -> Any:
        return 2.0

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return 2.0, (1 + 1.5 * levels.log()) / n

    def _adapted_spread(self, output: str, n: Any) -> Any:
        return 18 * n / (n + 6)
