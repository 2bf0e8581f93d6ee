"""Sorting by a soft count of the items below each point."""

from typing import ClassVar

from torch import Tensor

from sortcore._runtime.checks import Check, sharpness
from sortcore.kernels import long_lists
from sortcore.lap_sum.definition import LaplaceSum
from sortcore.long_list_sorter import LongListSorter
from sortcore.plain_long_lists import ListCall


class LapSum(LongListSorter):
    """Soft sorting by a sum of Laplace distributions (Struski et al., 2025).

    With ``F`` the Laplace distribution function, ``S(b) = sum_i F((b - x_i) / temperature)`` is
    a soft count of the items below ``b``. An item's rank is ``S(x_i) + 1/2``, the value at
    position ``j`` is ``S^-1(j - 1/2)``, and ``P[i, j]`` is the share of item ``i``'s distribution
    between ``S^-1(j - 1)`` and ``S^-1(j)``. ``loss`` is the mean over the items of minus the
    logarithm of their weight on their true positions.

    Only ``permutation`` and ``reorder`` build the matrix, which is doubly stochastic. The rest
    takes O(n log n) time and O(n) memory. The gradient is the true one.

    Args:
        temperature: The paper's alpha. Scores much further apart than this are sorted almost
            exactly.
        standardize: Measure the temperature in each list's standard deviations.
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _works_through_matrix = False

    def __init__(self, temperature: float | Tensor = 0.1, *, standardize: bool = False) -> None:
        super().__init__(standardize=standardize)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._columns(x, x.shape[1])

    def batch_loss(self, scores: Tensor, keys: Tensor, ties: str = "stable") -> Tensor:
        return long_lists.loss(scores, keys, None, self._list_call("loss"), ties, len(scores))

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        return self._columns(x, k) if self._has_stock_hooks else super()._leading_columns(x, k)

    def _columns(self, x: Tensor, k: int) -> Tensor:
        columns = LaplaceSum(x, self._current_sharpness("temperature")).columns(k)
        return columns.to(x.dtype).contiguous()

    def _list_call(self, output: str, k: int = 0) -> ListCall:
        return ListCall("laplace", output, k, self._current_sharpness("temperature"))

    def _loss_with_padding(self, scores: Tensor, keys: Tensor, mask: Tensor, ties: str) -> Tensor:
        return long_lists.loss(scores, keys, mask, self._list_call("loss"), ties, 1)
