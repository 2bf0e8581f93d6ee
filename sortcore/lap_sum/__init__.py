"""Sorting by a soft count of the items below each point."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._lists.long_lists import SHORTCUTS, LongListKernel
from sortcore._lists.padding import set_apart
from sortcore._runtime.bridge import Kernel, frozen
from sortcore._runtime.checks import Check, sharpness
from sortcore._runtime.cpu import array_of, imported
from sortcore.lap_sum.definition import (
    OUT_OF_REACH,
    LaplaceSum,
    plain_loss,
    plain_output,
    plain_topk_weights,
)
from sortcore.sorter import Sorter


class LapSum(Sorter):
    """Soft sorting by a sum of Laplace distributions (Struski et al., 2025).

    With ``F`` the Laplace distribution function, ``S(b) = sum_i F((b - x_i) / temperature)`` is
    a soft count of the items below ``b``. An item's rank is ``S(x_i) + 1/2``, the value at
    position ``j`` is ``S^-1(j - 1/2)``, and ``P[i, j]`` is the share of item ``i``'s distribution
    between ``S^-1(j - 1)`` and ``S^-1(j)``. ``loss`` is the mean over the items of minus the
    logarithm of their weight on their true positions.

    Only ``permutation`` builds the matrix, which is doubly stochastic. The rest takes O(n log n)
    time and O(n) memory, and on a CPU ``topk_weights`` selects in long lists without a sort. The
    gradient is the true one.

    Args:
        temperature: The paper's alpha. Scores much further apart than this are sorted almost
            exactly. Without it, the sorter adapts to each list.
        standardize: Measure a given temperature in each list's spread.

    >>> LapSum(1.0).rank(torch.tensor([3.0, 1.0, 2.0]))
    tensor([2.7484, 1.2516, 2.0000])
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _nominal_sharpness = 0.1
    _works_through_matrix = False
    _shortcuts = (*SHORTCUTS, "mixtures")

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
        return LaplaceSum(x, self._sharpness("temperature")).matrix().to(x.dtype).contiguous()

    def batch_sort(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return LapSumKernel("sort", self._sharpness("temperature"), mask)(x)

    def batch_rank(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return LapSumKernel("rank", self._sharpness("temperature"), mask)(x)

    def batch_topk_weights(self, x: Tensor, k: int | Tensor, mask: Tensor | None = None) -> Tensor:
        return LapSumKernel("topk_weights", self._sharpness("temperature"), mask, k)(x)

    def _list_losses(
        self, scores: Tensor, keys: Tensor, ties: str, mask: Tensor | None = None
    ) -> Tensor:
        return LapSumKernel("loss", self._sharpness("temperature"), mask, 0, keys, ties)(scores)

    def _mixtures(self, x: Tensor, mask: Tensor | None, items: Tensor, k: int) -> Tensor:
        temperature: Any = self._sharpness("temperature")
        if isinstance(temperature, Tensor):
            temperature, factor = frozen(temperature, x)
            x = x / factor
        x = x if mask is None else set_apart(x, mask, OUT_OF_REACH * temperature)
        return _Mixtures(k, temperature)(torch.cat([items, x[..., None]], dim=2))

    def _adapted_spread(self, output: str, n: Any) -> Any:
        # Values have a gradient however sharp they are, and blurring would bias the quantiles.
        return 2 + n**0.5 / 3 if output == "sort" else 0.1 / (0.15 + 2 / n**3)

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        temperature = 0.1 + 3 / levels
        return 0.1 / temperature, levels.log() + 0.8 / temperature


class LapSumKernel(LongListKernel):
    """Joins the definition to the CPU code."""

    cpu_module = "sortcore.lap_sum.cpu"

    def definition(self, x: Tensor) -> Tensor:
        if self.keys is not None:
            return plain_loss(x, self.keys, self.mask, self.sharpness, self.ties)
        if self.output == "topk_weights":
            return plain_topk_weights(x, self.mask, self.sharpness, self.k)
        return plain_output(self.output, x, self.mask, self.sharpness)

    def planes_kept(self) -> tuple[int, bool]:
        return 1 + (self.output == "sort"), self.output in ("sort", "rank")


@dataclass
class _Mixtures(Kernel):
    """The first k rows of ``P^T items``, where the items' scores are their last column."""

    k: int
    temperature: Any

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        out, state = imported("sortcore.lap_sum.mixtures").forward(
            array_of(x), self.k, self.temperature
        )
        return torch.from_numpy(out), state

    def backward(self, grad: Tensor, state: Any) -> Tensor:
        return torch.from_numpy(
            imported("sortcore.lap_sum.mixtures").backward(array_of(grad), state)
        )

    def by_operators(self, x: Tensor) -> Tensor:
        return LaplaceSum(x[..., -1], self.temperature).mixtures(x[..., :-1], self.k).to(x.dtype)
