"""Refuses a permutation matrix that cannot fit, before the system starts to swap."""

import math
import os
from pathlib import Path

import torch
from torch import Tensor

from sortcore._runtime.execution import untraced

# The matrix, its gradient, and a working copy of each.
_COPIES = 4
_ALWAYS_FITS = 2**28  # bytes
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def _capacity(device: torch.device) -> float:
    if device.type == "cuda":
        return float(torch.cuda.get_device_properties(device).total_memory)
    if device.type == "meta" or not hasattr(os, "sysconf"):
        return math.inf
    installed = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = _CONTAINER_LIMIT.read_text().strip() if _CONTAINER_LIMIT.exists() else "max"
    return installed if limit == "max" else min(installed, int(limit))


def require_room(x: Tensor, working_bytes: int = 0, columns: int | None = None) -> None:
    """Raise ``MemoryError`` if the matrices for ``x`` (batch, n) cannot fit on its device."""
    batch, n = x.shape
    columns = n if columns is None else columns
    size = batch * n * columns * x.itemsize
    needed = _COPIES * size + working_bytes
    if needed > _ALWAYS_FITS and needed > (capacity := untraced(_capacity, x.device)):
        raise MemoryError(
            f"A permutation matrix of shape ({batch}, {n}, {columns}) takes {size / 1e9:,.1f} GB, "
            f"and working with it about {needed / 1e9:,.1f} GB, but {x.device} has "
            f"{capacity / 1e9:,.1f} GB. LapSum and FastSort sort and rank without a matrix."
        )
