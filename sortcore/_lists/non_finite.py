"""Keeps NaN and infinities away from a sorter's own code, without waiting for a GPU."""

import math
import sys
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from sortcore._lists.padding import real_positions
from sortcore._runtime.cpu import imported
from sortcore._runtime.execution import has_cpu_kernels, is_eager

# How far beyond a list's finite items an infinity is usually taken to lie, as a factor.
INFINITY_DISTANCE = 1000.0


def known_finite(x: Tensor) -> bool:
    """True if ``x`` is finite and finding that out costs next to nothing."""
    if not (x.is_cpu and is_eager(x)):
        return False
    # Not PyTorch, whose threads would still be spinning when a kernel's threads start. Numba is
    # several times as quick as NumPy on short lists, but not worth loading for this alone.
    values = x.numpy(force=True)
    if "numba" in sys.modules and has_cpu_kernels(x):
        return bool(imported("sortcore._lists.finite_cpu").all_finite(values))
    return bool(np.isfinite(values).all())


def with_stand_ins(x: Tensor, distance: float) -> Tensor:
    """Replace NaN by 0, and an infinity by ``distance`` times its list's largest size.

    No stand-in passes the largest float. Finite values of ``x`` (batch, n) stay as they are, and
    only they get a gradient.
    """
    finite = x.detach().nan_to_num(0.0, 0.0, 0.0)
    size = finite.abs().amax(dim=1, keepdim=True)
    stand_in = (x.detach().sign() * ((size + 1) * distance)).nan_to_num(0.0)
    return torch.where(x == finite, x, stand_in)


def of_any_scores(
    compute: Callable[[Tensor], Tensor], output: str, x: Tensor, mask: Tensor | None, far: float
) -> Tensor:
    """A sorter's output for lists that may not be finite, from one for finite lists.

    An infinity is taken to lie ``far`` times beyond the rest, and a NaN spoils its own list.
    """
    if mask is not None and known_finite(x := x.where(mask, 0)):
        return compute(x)
    result = compute(with_stand_ins(x, far))
    if output == "sort":
        result = _with_infinities(result, x, mask)
    spoiled = x.isnan().any(dim=1).reshape(-1, *[1] * (result.ndim - 1))
    if mask is not None and result.ndim == 3:
        spoiled = spoiled & mask[:, :, None] & real_positions(mask)[:, None, : result.shape[2]]
    elif mask is not None:
        spoiled = spoiled & (real_positions(mask) if output == "sort" else mask)
    return result.masked_fill(spoiled, math.nan)


def _with_infinities(values: Tensor, x: Tensor, mask: Tensor | None) -> Tensor:
    """Put the infinities of ``x`` back at the ends of its sorted ``values``."""
    positions = torch.arange(x.shape[1], device=x.device)
    n = x.shape[1] if mask is None else mask.sum(1, keepdim=True)
    values = values.masked_fill(positions < x.isneginf().sum(1, keepdim=True), -math.inf)
    is_last = (positions >= n - x.isposinf().sum(1, keepdim=True)) & (positions < n)
    return values.masked_fill(is_last, math.inf)


def with_nan_of(losses: Tensor, x: Tensor) -> Tensor:
    """``losses``, with NaN for each list of ``x`` (*losses.shape, ...) that has a NaN."""
    if not x.is_floating_point() or (not x.requires_grad and x.itemsize > 2 and known_finite(x)):
        return losses
    return losses + x.detach().clamp(0, 0).flatten(losses.ndim).sum(-1).to(losses.dtype)
