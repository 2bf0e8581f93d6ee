"""The widest float type of a device, for sums that float32 would spoil."""

import torch
from torch import Tensor


def widest_float(device: torch.device) -> torch.dtype:
    """float64, except on Apple's GPUs, which lack it."""
    return torch.float32 if device.type == "mps" else torch.float64


def widened(x: Tensor) -> Tensor:
    """x in the widest float type of its device."""
    return x.to(widest_float(x.device))


def as_operand(setting: float | Tensor) -> Tensor:
    """A setting as an operator's argument. As a float, each new value would be compiled anew."""
    if isinstance(setting, Tensor):
        return setting.detach()
    return torch.ones((), dtype=torch.float64, device="cpu") * setting
