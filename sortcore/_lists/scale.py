"""Lists shifted and scaled to a mean of 0 and a given deviation, with the way back."""

import math

import torch
from torch import Tensor


def least_spread(dtype: torch.dtype) -> float:
    """A list whose range is below about this counts as constant, or its gradient would overflow."""
    limits = torch.finfo(dtype)
    return limits.tiny / limits.eps


class Standardized:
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
        self._varies = size > least_spread(rows.dtype)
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
