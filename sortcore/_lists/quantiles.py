"""Quantiles of sorted lists, by linear interpolation."""

import math

import torch
from torch import Tensor

from sortcore._runtime.execution import is_eager


def checked_levels(q: float | Tensor, like: Tensor) -> Tensor:
    """``q`` as a tensor of 0 or 1 dimensions, with the type and device of ``like``."""
    if isinstance(q, int | float):
        inside = 0 <= q <= 1
        levels = like.new_full((), q)
    else:
        levels = torch.as_tensor(q, dtype=like.dtype)
        can_look = levels.is_cpu and is_eager(levels)
        inside = not can_look or bool(((levels >= 0) & (levels <= 1)).all())
    if not inside or levels.ndim > 1:
        raise ValueError(f"q must be a number or a 1-D tensor in [0, 1], but is {q}.")
    return levels.to(like.device, non_blocking=like.is_cuda)


def interpolate(values: Tensor, levels: Tensor, mask: Tensor | None) -> Tensor:
    """Read ``levels`` (q,) off soft-sorted ``values`` (batch, n), giving (batch, q)."""
    batch, n = values.shape
    last = torch.full((batch, 1), n - 1, device=values.device)
    if mask is not None:
        last = mask.sum(dim=1, keepdim=True) - 1
        values = values.masked_fill(torch.arange(n, device=values.device) > last, math.nan)
    # Soft values need not ascend, but quantiles must. NaN, and so padding, stays last.
    values = values.sort(dim=1, stable=True).values
    place = levels * last
    below = values.gather(1, place.floor().long().clamp(0, n - 1))
    above = values.gather(1, place.ceil().long().clamp(0, n - 1))
    # Interpolating towards an infinity gives that infinity, where lerp would give NaN.
    finite = below.isfinite() & above.isfinite()
    between = below.where(finite, 0).lerp(above.where(finite, 0), place.frac())
    result = torch.where(finite, between, (below + above).detach())
    # Levels on a GPU were not checked.
    return result.masked_fill(~((levels >= 0) & (levels <= 1)), math.nan)
