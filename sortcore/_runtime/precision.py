"""The float types in which values are computed and come back."""

import torch
from torch import Tensor

WORKING_TYPES = (torch.float32, torch.float64)


def widest_float(device: torch.device) -> torch.dtype:
    """float64, except on Apple's GPUs, which lack it."""
    return torch.float32 if device.type == "mps" else torch.float64


def widened(x: Tensor) -> Tensor:
    """x in the widest float type of its device, for sums that float32 would spoil."""
    return x.to(widest_float(x.device))


def as_tensor(values: object, device: torch.device | None = None) -> Tensor:
    """``torch.as_tensor``, which would look a pandas column up by its index and not by place."""
    if not isinstance(values, Tensor) and hasattr(values, "to_numpy"):
        values = values.to_numpy().copy()
    return torch.as_tensor(values, device=device)


def as_exact_tensor(values: object, device: torch.device | None = None) -> Tensor:
    """``as_tensor``, except that Python's floats keep their 53 bits."""
    tensor = as_tensor(values, device)
    if isinstance(values, float | list | tuple) and tensor.is_floating_point():
        return torch.as_tensor(values, dtype=widest_float(tensor.device), device=device)
    return tensor


def result_type(dtype: torch.dtype) -> torch.dtype:
    """The type in which values of ``dtype`` come back."""
    if dtype.is_complex:
        raise TypeError(f"Complex numbers have no order, but the input is {dtype}.")
    return dtype if dtype.is_floating_point else torch.get_default_dtype()


def working_type(dtype: torch.dtype) -> torch.dtype:
    """The type in which values of ``dtype`` are computed: float32 or float64."""
    return torch.float64 if result_type(dtype) == torch.float64 else torch.float32


def cast(x: Tensor, dtype: torch.dtype) -> Tensor:
    """``x.to(dtype)``, which costs a microsecond even when it has nothing to do."""
    return x if x.dtype == dtype else x.to(dtype)
