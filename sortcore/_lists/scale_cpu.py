"""Standard scores and their gradient on a CPU, where plain PyTorch takes twenty small steps."""

import math

import numpy as np
import torch
from torch import Tensor

from sortcore._runtime.cpu import Array, array_of, kernel

_NO_MASK = np.empty((0, 0), np.bool_)


def standardize(
    x: Tensor, mask: Tensor | None, spread: float | Tensor, least: float, grad: Tensor | None
) -> Tensor:
    """The standard scores of finite lists or, given their ``grad``, the gradient at ``x``."""
    lists, spreads = array_of(x), np.empty((len(x), 1))
    spreads[:] = spread.numpy() if isinstance(spread, Tensor) else spread
    result, real = np.empty_like(lists), _NO_MASK if mask is None else array_of(mask)
    incoming = lists if grad is None else array_of(grad)
    _standardize(lists, real, spreads, least, incoming, grad is not None, result)
    return torch.from_numpy(result)


@kernel
def _standardize(
    x: Array, mask: Array, spreads: Array, least: float, grad: Array, wants_gradient: bool,
    result: Array,
) -> None:  # fmt: skip
    n = x.shape[1]
    centred, counted = np.empty(n), np.ones(n)
    for row in range(len(x)):
        top, bottom, count = -math.inf, math.inf, 0.0
        for item in range(n):
            if len(mask):
                counted[item] = mask[row, item]
            if counted[item]:
                top, bottom, count = max(top, x[row, item]), min(bottom, x[row, item]), count + 1
        size = top / 2 - bottom / 2
        varies = size > least
        shrink, count, total = 1 / size if varies else 2.0, max(count, 1.0), 0.0
        for item in range(n):
            centred[item] = (x[row, item] / 2 - top / 2) * shrink if counted[item] else 0.0
            total += centred[item]
        squares, pull, stretch = 0.0, 0.0, 0.0
        for item in range(n):
            if counted[item]:
                centred[item] -= total / count
                squares += centred[item] ** 2
                pull, stretch = pull + grad[row, item], stretch + grad[row, item] * centred[item]
        factor = spreads[row, 0] / (math.sqrt(squares / count) if varies else 1.0)
        stretch = stretch / squares if varies and count != 2 else 0.0
        for item in range(n):
            if wants_gradient:
                own = grad[row, item] - pull / count - centred[item] * stretch
                result[row, item] = own * factor * shrink / 2 if counted[item] else 0.0
            else:
                result[row, item] = centred[item] * factor
