"""The sigmoids that turn a comparator's gap into the weight of leaving its wires alone.

Each is written so that its lower tail keeps its relative accuracy: a network takes the
weight of a swap as ``sigmoid(-gap)``, since ``1 - sigmoid(gap)`` would round to zero.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor


def logistic(gap: Tensor, steepness: float) -> Tensor:
    """``1 / (1 + exp(-v))``, with ``v = steepness * gap``."""
    return torch.sigmoid(steepness * gap)


def logistic_art(gap: Tensor, steepness: float) -> Tensor:
    """The logistic of ``steepness * gap / |gap|^(1/4)`` (Petersen et al., 2021)."""
    return torch.sigmoid(steepness * (gap / (gap.abs() + 1e-10) ** 0.25))


def reciprocal(gap: Tensor, steepness: float) -> Tensor:
    """``1/2 + v / (2 (2 + |v|))``, with ``v = steepness * gap``."""
    v = steepness * gap
    # Not abs(), whose slope of 0 at a tie would hide the sigmoid's own.
    tail = 1 / (2 + torch.where(v < 0, -v, v))
    return torch.where(v < 0, tail, 1 - tail)


def cauchy(gap: Tensor, steepness: float) -> Tensor:
    """``1/2 + atan(v) / pi``, with ``v = steepness * gap``."""
    v = steepness * gap
    tail = torch.atan(-1 / v.clamp(max=-1)) / math.pi
    return torch.where(v < -1, tail, 0.5 + torch.atan(v) / math.pi)


def optimal(gap: Tensor, steepness: float) -> Tensor:
    """``1/2 + v`` where ``|v| <= 1/4``, with tails ``1 / (16 |v|)`` (Petersen et al., 2022)."""
    v = steepness * gap
    tail = 0.0625 / v.abs().clamp(min=0.25)
    return torch.where(v < -0.25, tail, torch.where(v > 0.25, 1 - tail, v + 0.5))


SIGMOIDS: dict[str, Callable[[Tensor, float], Tensor]] = {
    "logistic": logistic,
    "logistic_art": logistic_art,
    "reciprocal": reciprocal,
    "cauchy": cauchy,
    "optimal": optimal,
}
