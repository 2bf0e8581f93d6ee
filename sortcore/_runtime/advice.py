"""Warnings for calls that run, but will not give what their caller hopes for."""

import sys
import warnings
from types import FrameType

import torch
from torch import Tensor, nn

_PATIENCE_SECONDS = 60
_GPU_LEAD = 50  # a guess at how much faster than one CPU thread any other device is


def is_first_time(sorter: nn.Module, occasion: object) -> bool:
    """True the first time that a sorter is asked about an occasion, except while compiling."""
    if torch.compiler.is_compiling():
        return False
    past = vars(sorter).setdefault("_past_occasions", set())
    is_new = occasion not in past
    past.add(occasion)
    return is_new


def warn_once(sorter: nn.Module, message: str) -> None:
    """Warn at the user's own line, unless this sorter has said the same before."""
    if not is_first_time(sorter, message):
        return
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith(("sortcore.", "torch.")):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


def warn_if_slow(sorter: nn.Module, x: Tensor, nanoseconds: float) -> None:
    """Warn if a call on ``x``, which takes one CPU thread about so long, will take minutes."""
    if torch.compiler.is_compiling() or nanoseconds < _PATIENCE_SECONDS * 1e9 or x.is_meta:
        return
    if x.is_cpu or nanoseconds > _GPU_LEAD * _PATIENCE_SECONDS * 1e9:
        warn_once(
            sorter,
            f"{type(sorter).__name__} may take minutes for lists of this length. "
            "LapSum and FastSort take O(n log n) time.",
        )
