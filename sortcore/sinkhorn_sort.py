"""Sorting as entropic optimal transport."""

from typing import ClassVar

import torch
from torch import Tensor

from sortcore._lists.matrix_losses import soft_loss
from sortcore._runtime.advice import warn_if_slow
from sortcore._runtime.checks import Check, sharpness, whole
from sortcore._runtime.memory import require_room
from sortcore._runtime.precision import widened
from sortcore.sorter import Sorter
from sortcore.transport import transport_plan

_LEAST_VARIANCE = 1e-12
_NANOSECONDS_A_CUBE = 0.5  # of the length: five products and factorisations in float64
# The solver's logits, plan, links, Laplacian and its factor, in float64.
_WORKING_BYTES_PER_WEIGHT = 5 * 8


class SinkhornSort(Sorter):
    """Entropic optimal transport from the scores to an even grid (Cuturi et al., 2019).

    Each list is standardised and squashed into (0, 1) by the logistic function, so ``P`` does
    not depend on the scores' offset or scale. Two items always standardise to -1 and 1: at
    n = 2, ``P`` has no gradient.

    ``P`` is doubly stochastic. Its gradient is that of the converged plan, at a cost in
    time and memory that does not depend on the iterations.

    Args:
        epsilon: The weight of the entropy against the squared distance. The smaller, the
            sharper. The gradient is largest near ``1 / n**2``. Far below that, ``loss``
            no longer pulls on an item that is several places out.
        max_iterations: A bound on the iterations, each a Sinkhorn sweep and a Newton step,
            at O(n^3). Three or four reach rounding error. A CPU stops there; a GPU runs them
            all, so that the host need not wait. With fewer, the gradient is approximate.
        standardize: Accepted as by every sorter. It matters only for lists whose deviation is
            below 1e-6, which otherwise count as constant.
    """

    _checks: ClassVar[dict[str, Check]] = {"epsilon": sharpness, "max_iterations": whole}
    # A distant stand-in would take up all the variance, and leave the other items tied.
    _infinity_distance = 2.0

    def __init__(
        self, epsilon: float | Tensor = 0.005, *, max_iterations: int = 6, standardize: bool = False
    ) -> None:
        super().__init__(standardize=standardize)
        self.epsilon = epsilon
        self.max_iterations = max_iterations

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._plan(x).to(x.dtype)

    def batch_loss(self, scores: Tensor, keys: Tensor, ties: str = "stable") -> Tensor:
        # In float32 a confident weight rounds to 1, where the cross-entropy's slope is 1e12.
        return soft_loss(self._plan(scores), keys, ties=ties).to(scores.dtype)

    def _plan(self, x: Tensor) -> Tensor:
        require_room(x, x.numel() * x.shape[1] * _WORKING_BYTES_PER_WEIGHT)
        warn_if_slow(self, x, _NANOSECONDS_A_CUBE * x.shape[0] * x.shape[1] ** 3)
        points = _standardised(widened(x)).sigmoid()
        return transport_plan(points, self._current_sharpness("epsilon"), self.max_iterations)


def _standardised(x: Tensor) -> Tensor:
    # The result depends on neither this shift nor this scale. The shift makes a constant list
    # exactly 0, and the scale keeps the squares finite.
    halves = x / 2 - x.detach()[:, :1] / 2
    scale = halves.detach().abs().amax(-1, keepdim=True).clamp(min=0.5)
    centred = (halves - halves.mean(-1, keepdim=True)) / scale
    variance = centred.square().mean(-1, keepdim=True)
    return centred * torch.rsqrt(variance.clamp(min=_LEAST_VARIANCE))
