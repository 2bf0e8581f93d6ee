"""Lists shifted and scaled to a mean of 0 and a given deviation, with the way back."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from sortcore._lists.non_finite import known_finite
from sortcore._lists.padding import real_positions
from sortcore._runtime.bridge import Kernel
from sortcore._runtime.cpu import imported
from sortcore._runtime.execution import has_cpu_kernels


@dataclass
class StandardScores(Kernel):
    """The real, finite items of lists (batch, n) at a mean of 0 and a deviation of ``spread``."""

    mask: Tensor | None
    spread: float | Tensor

    state_views_input = True

    def runs_on(self, x: Tensor) -> bool:
        return has_cpu_kernels(x) and known_finite(x)

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        self.mask = None if self.mask is None else self.mask.clone()  # the caller may reuse it
        return self.backward(None, x), x

    def backward(self, grad: Tensor | None, state: Any) -> Any:
        kernel = imported("sortcore._lists.scale_cpu").standardize
        return kernel(state, self.mask, self.spread, _least_spread(state.dtype), grad)

    def by_operators(self, x: Tensor) -> Tensor:
        counted = x.isfinite() if self.mask is None else x.isfinite() & self.mask
        return _Standardized(x, counted).scores(self.spread, for_values=False).where(counted, x)


def standardized_sort(
    sort: Callable[[Tensor], Tensor], x: Tensor, mask: Tensor | None, spread: float | Tensor
) -> Tensor:
    """``sort`` of the standard scores, in the lists' own units again."""
    if mask is None and known_finite(x):
        lists = _Standardized(x, None)
        return lists.restored(sort(lists.scores(spread, for_values=True)), spread)
    counted = x.isfinite() if mask is None else x.isfinite() & mask
    lists = _Standardized(x, counted)
    values = sort(lists.scores(spread, for_values=True).where(counted, x))
    is_value = values.isfinite() if mask is None else values.isfinite() & real_positions(mask)
    return lists.restored(values.where(is_value, 0), spread).where(is_value, values)


def _least_spread(dtype: torch.dtype) -> float:
    """A list whose range is below about this counts as constant, or its gradient would overflow."""
    limits = torch.finfo(dtype)
    return limits.tiny / limits.eps


class _Standardized:
    """The standard scores of lists (batch, n), taken over the items at which ``counted`` is True.

    The gradient passes through the mean and the deviation, so nothing that is computed from the
    scores rewards a change of scale. A constant list is only shifted.
    """

    def __init__(self, rows: Tensor, counted: Tensor | None) -> None:
        def kept(x: Tensor, filler: float = 0) -> Tensor:
            return x if counted is None else x.where(counted, filler)

        n = rows.shape[1]
        self._count = n if counted is None else counted.sum(1, keepdim=True).clamp(min=1)
        # Neither this shift nor this scale changes the result. They keep the squares finite.
        self._top = kept(rows.detach(), -math.inf).amax(1, keepdim=True).nan_to_num(0, 0, 0) / 2
        halves = kept(rows / 2 - self._top)
        size = -halves.detach().amin(1, keepdim=True)
        self._varies = size > _least_spread(rows.dtype)
        self._size = size.where(self._varies, 0.5)
        shrunk = halves / self._size
        self._mean = shrunk.sum(1, keepdim=True) / self._count
        self._centred = kept(shrunk - self._mean)
        variance = self._centred.square().sum(1, keepdim=True) / self._count
        self._deviation = variance.where(self._varies, 1).sqrt()

    def scores(self, spread: float | Tensor, *, for_values: bool) -> Tensor:
        """The standard scores times ``spread``. They are 0 at the items that are not counted."""
        deviation = self._deviation
        # Two items always become -1 and 1, so their ranks would have no gradient to learn from.
        if not for_values and isinstance(self._count, Tensor):
            deviation = deviation.where(self._count != 2, deviation.detach())
        elif not for_values and self._count == 2:
            deviation = deviation.detach()
        return self._centred * (spread / deviation)

    def restored(self, values: Tensor, spread: float | Tensor) -> Tensor:
        """Values in the units of ``scores(spread)``, in those of the lists again."""
        shrunk = values * (self._deviation * self._varies / spread) + self._mean
        return 2 * (shrunk * self._size + self._top)
