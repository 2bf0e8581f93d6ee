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

    >>> SoftSort().sort(torch.tensor([2.0, 1.0]))
    tensor([1.2689, 1.7311])
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _shortcuts = ("columns",)

    def __init__(self, temperature: float | Tensor = 1.0, *, standardize: bool = False) -> None:
        super().__init__(standardize=standardize)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._leading_columns(x, x.shape[1])

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        distances = (x[:, :, None] - x.sort().values[:, None, :k]).abs()
        return (-distances / self._sharpness("temperature")).softmax(dim=1)

    def _standard_deviation(self, output: str, n: Any) -> Any:
        return 2.0
