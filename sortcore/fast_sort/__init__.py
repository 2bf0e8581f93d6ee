"""Sorting and ranking as projections onto a permutahedron."""

import math
from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._lists.long_lists import SHORTCUTS
from sortcore._lists.padding import without_padding
from sortcore._lists.ties import rank_errors
from sortcore._lists.top_weights import nearest_weights
from sortcore._runtime.checks import Check, one_of, sharpness
from sortcore._runtime.precision import widened
from sortcore.fast_sort.kernels import EntropicKernel, L2Kernel
from sortcore.sorter import Sorter

_KERNELS = {"l2": L2Kernel, "kl": EntropicKernel}


class FastSort(Sorter):
    """Soft sorting and ranking in O(n log n) time and O(n) memory (Blondel et al., 2020).

    ``rank`` is the point nearest to ``x / strength`` among all averages of permutations of
    (1, ..., n). ``sort`` is the point nearest to ``(1, ..., n) / strength`` among those of ``x``.
    Both keep the order of ``x``, and the gradient is the true one. There is no permutation
    matrix, and ``loss`` is the mean squared error of the ranks.

    Args:
        strength: The paper's epsilon. Ranks are exact, with no gradient, when neighbours are
            more than ``strength`` apart. Sorted values are exact when they are less than
            ``1 / strength`` apart. Without it, the sorter adapts to each list.
        regularizer: What "nearest" means: ``l2``, or ``kl`` for the entropic projection.
            ``topk_weights`` always uses ``l2``, which keeps the weights in [0, 1].
        standardize: Measure a given strength in each list's spread. For ranks the unit is ``4 / n``
            spreads with ``l2``, since they spread out as a list grows, and 2 with ``kl``.

    >>> FastSort(1.0).rank(torch.tensor([0.3, 0.1, 5.0]))
    tensor([1.6000, 1.4000, 3.0000])
    """

    _checks: ClassVar[dict[str, Check]] = {"strength": sharpness, "regularizer": one_of(_KERNELS)}
    _nominal_sharpness = 1.0
    _shortcuts = SHORTCUTS

    def __init__(
        self,
        strength: float | Tensor | None = None,
        *,
        regularizer: str = "l2",
        standardize: bool = False,
        hard: bool = False,
    ) -> None:
        super().__init__(standardize=standardize, hard=hard)
        self.strength = strength
        self.regularizer = regularizer

    def batch_sort(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        sort = _KERNELS[self.regularizer]("sort", self._sharpness("strength"), mask)
        if self.regularizer == "l2":
            return sort(x)
        # The paper sorts descending, and only the L2 projection is symmetric.
        if mask is None:
            return -sort(-x).flip(-1)
        mirrored = mask.sum(1, keepdim=True) - 1 - torch.arange(x.shape[1], device=x.device)
        return (-sort(-x).gather(1, mirrored.clamp(min=0))).where(mirrored >= 0, 0)

    def batch_rank(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return _KERNELS[self.regularizer]("rank", self._sharpness("strength"), mask)(x)

    def batch_topk_weights(self, x: Tensor, k: int | Tensor, mask: Tensor | None = None) -> Tensor:
        strength = self._sharpness("strength")
        if not isinstance(k, Tensor):
            return L2Kernel("topk_weights", strength, mask, k)(x)
        # Only the items within one strength of the k-th can have a weight between 0 and 1.
        wide, n = without_padding(widened(x), mask, -math.inf), x.shape[1]
        kth = wide.detach().sort().values.gather(1, (n - k.ceil().long()).clamp(0, n - 1))
        near = (without_padding(x - kth, mask).nan_to_num() / strength).clamp(-2, 2)
        weights = nearest_weights(without_padding(near, mask, -4), k)
        return without_padding(weights, mask).to(x.dtype)

    def _list_losses(
        self, scores: Tensor, keys: Tensor, ties: str, mask: Tensor | None = None
    ) -> Tensor:
        if mask is None:
            return super()._list_losses(scores, keys, ties)
        errors = rank_errors(self.batch_rank(scores, mask), keys, mask, ties)
        return errors.square().sum(1) / mask.sum(1).clamp(min=1)

    def _standard_spread(self, output: str, n: Any) -> Any:
        if output not in ("rank", "loss"):
            return 1.0
        return n / 4 if self.regularizer == "l2" else 0.5

    def _adapted_spread(self, output: str, n: Any) -> Any:
        if output == "sort":  # Values pool across the widest gaps, such as an outlier's.
            return 1e-4
        return self._standard_spread(output, n) if output == "rank" else 1.5

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return self._standard_spread("loss", n), n * n / 6
