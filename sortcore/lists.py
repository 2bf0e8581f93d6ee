"""A user's tensor as a plain batch of lists, with the way back."""

import math

import torch
from torch import Tensor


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


class Lists:
    """The lists that lie along ``dim`` of a tensor.

    Attributes:
        rows: The lists, of shape (batch, n), in float32 or float64.
        mask: True at their real items, of the same shape; or None.
        dtype: The type in which values come back.
        outer: The sizes of the other dimensions.
    """

    def __init__(self, x: Tensor, dim: int, mask: Tensor | None) -> None:
        if not isinstance(x, Tensor):
            x = torch.as_tensor(x)
        self.shape = tuple(x.shape)
        sizes = self.shape or (1,)  # torch.sort takes a scalar as a list of one
        if not -len(sizes) <= dim < len(sizes):
            raise IndexError(f"dim is {dim}, but the input has shape {self.shape}.")
        self.dim = dim % len(sizes)
        self.n = sizes[self.dim]
        self.outer = sizes[: self.dim] + sizes[self.dim + 1 :]
        self.dtype = result_type(x.dtype)
        self._is_plain = len(sizes) == 2 and self.dim == 1
        self.rows = self._flatten(cast(x, working_type(self.dtype)))
        self.mask = None if mask is None else self._flatten(self._checked_mask(mask))

    def _flatten(self, x: Tensor) -> Tensor:
        if self._is_plain:
            return x
        return x.movedim(self.dim, -1).reshape(math.prod(self.outer), self.n)

    def _checked_mask(self, mask: Tensor) -> Tensor:
        mask = torch.as_tensor(mask, device=self.rows.device)
        if mask.dtype != torch.bool:
            raise TypeError(f"mask must be boolean, True at real items, but is {mask.dtype}.")
        trailing = zip(reversed(mask.shape), reversed(self.shape), strict=False)
        if mask.ndim > len(self.shape) or any(own not in (1, size) for own, size in trailing):
            raise ValueError(
                f"mask has shape {tuple(mask.shape)}, but the input has shape {self.shape}."
            )
        return mask.expand(self.shape)

    def paired(self, name: str, other: Tensor) -> Tensor:
        """Lay out a tensor of the input's shape as (batch, n), in its own type."""
        other = torch.as_tensor(other, device=self.rows.device)
        if tuple(other.shape) != self.shape:
            raise ValueError(
                f"{name} must have the shape of the scores, {self.shape}, "
                f"but has shape {tuple(other.shape)}."
            )
        return self._flatten(other)

    def restore(self, rows: Tensor) -> Tensor:
        """Give a (batch, n) result the input's shape."""
        if self._is_plain:
            return rows
        return rows.reshape(*self.outer, self.n).movedim(-1, self.dim).reshape(self.shape)
