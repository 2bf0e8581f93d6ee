"""Sorting by each item's distance from each sorted value."""

from typing import Any, ClassVar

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
            exactly.
        standardize: Measure the temperature in halves of each list's standard deviation.
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}

    def __init__(self, temperature: float | Tensor = 1.0, *, standardize: bool = False) -> None:
        super().__init__(standardize=standardize)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._columns(x, x.shape[1])

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        return self._columns(x, k) if self._has_stock_hooks else super()._leading_columns(x, k)

    def _columns(self, x: Tensor, k: int) -> Tensor:
        distances = (x[:, :, None] - x.sort().values[:, None, :k]).abs()
        return (-distances / self._current_sharpness("temperature")).softmax(dim=1)

    def _standard_deviation(self, output: str, n: Any) -> Any:
        return 2.0
