"""Sorting and ranking as projections onto a permutahedron."""

from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._runtime.checks import Check, one_of, sharpness
from sortcore.batch_sorter import rank_errors
from sortcore.long_list_sorter import LongListSorter
from sortcore.plain_long_lists import ListCall


class FastSort(LongListSorter):
    """Soft sorting and ranking in O(n log n) time and O(n) memory (Blondel et al., 2020).

    ``rank`` is the point nearest to ``x / strength`` among all averages of permutations of
    (1, ..., n). ``sort`` is the point nearest to ``(1, ..., n) / strength`` among those of ``x``.
    Both keep the order of ``x``, and the gradient is the true one. There is no permutation
    matrix, and ``loss`` is the mean squared error of the ranks.

    Args:
        strength: The paper's epsilon. Ranks are exact, with no gradient, when neighbours are
            more than ``strength`` apart. Sorted values are exact when they are less than
            ``1 / strength`` apart.
        regularizer: What "nearest" means: ``l2``, or ``kl`` for the entropic projection.
            ``topk_weights`` always uses ``l2``, which keeps the weights in [0, 1].
        standardize: Measure the strength in each list's standard deviations. For ``l2`` ranks
            the unit is ``4 / n`` deviations, since the ranks spread out as a list grows.
    """

    _checks: ClassVar[dict[str, Check]] = {
        "strength": sharpness,
        "regularizer": one_of(("l2", "kl")),
    }

    def __init__(
        self, strength: float | Tensor = 1.0, *, regularizer: str = "l2", standardize: bool = False
    ) -> None:
        super().__init__(standardize=standardize)
        self.strength = strength
        self.regularizer = regularizer

    def batch_sort(self, x: Tensor) -> Tensor:
        if self.regularizer == "l2":
            return super().batch_sort(x)
        # The paper sorts descending, and only the L2 projection is symmetric.
        return -super().batch_sort(-x).flip(-1)

    def _with_padding(self, output: str, x: Tensor, mask: Tensor, k: int) -> Tensor:
        if output != "sort" or self.regularizer == "l2":
            return super()._with_padding(output, x, mask, k)
        mirrored = mask.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)
        values = super()._with_padding(output, -x, mask, k)
        return (-values.gather(1, mirrored.clamp(min=0))).where(mirrored >= 0, 0)

    def _loss_with_padding(self, scores: Tensor, keys: Tensor, mask: Tensor, ties: str) -> Tensor:
        errors = rank_errors(self._with_padding("rank", scores, mask, 0), keys, mask, ties)
        return (errors.square().sum(1) / mask.sum(1).clamp(min=1)).sum()

    def _list_call(self, output: str, k: int = 0) -> ListCall:
        kind = "l2" if output == "topk_weights" else self.regularizer
        return ListCall(kind, output, k, self._current_sharpness("strength"))

    def _standard_deviation(self, output: str, n: Any) -> Any:
        if output not in ("rank", "loss"):
            return 1.0
        return n / 4 if self.regularizer == "l2" else 0.5
