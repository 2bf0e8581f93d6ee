"""A warning for calls that would take minutes."""

import sys
import warnings
from types import FrameType

import torch
from torch import Tensor, nn

_PATIENCE_SECONDS = 60
_GPU_LEAD = 50  # a guess at how much faster than one CPU thread any other device is


def warn_if_slow(sorter: nn.Module, x: Tensor, nanoseconds: float) -> None:
    """Warn at the user's own line if a call on ``x`` takes one CPU thread about so long."""
    patience = _PATIENCE_SECONDS * 1e9 * (1 if x.is_cpu else _GPU_LEAD)
    if torch.compiler.is_compiling() or nanoseconds < patience or x.is_meta:
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("sortcore.", "torch.")):
        level, frame = level + 1, frame.f_back
    warnings.warn(
        f"{type(sorter).__name__} may take minutes for lists of this length. "
        "LapSum and FastSort take O(n log n) time.",
        stacklevel=level,
    )
