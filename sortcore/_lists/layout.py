"""A user's tensor as a plain batch of lists, with the way back."""

import math

import torch
from torch import Tensor

from sortcore._runtime.execution import without_autocast
from sortcore._runtime.precision import widest_float


def as_exact_tensor(values: object, device: torch.device | None = None) -> Tensor:
    """``torch.as_tensor``, except that Python's floats keep their 53 bits."""
    tensor = torch.as_tensor(values, device=device)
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


class Lists:
    """The lists that lie along ``dim`` of a tensor.

    Attributes:
        rows: The lists, of shape (batch, n), in float32 or float64.
        mask: True at their real items, of the same shape; or None.
        dtype: The type in which values come back.
        rank_type: The type in which ranks and losses come back: float32 or float64.
        outer: The sizes of the other dimensions.
    """

    def __init__(self, x: Tensor, dim: int, mask: Tensor | None) -> None:
        if isinstance(x, Tensor):
            self.dtype = result_type(x.dtype)
        else:
            self.dtype, x = result_type(torch.as_tensor(x).dtype), as_exact_tensor(x)
        self.rank_type = working_type(self.dtype)
        self.shape = tuple(x.shape)
        sizes = self.shape or (1,)  # torch.sort takes a scalar as a list of one
        if not -len(sizes) <= dim < len(sizes):
            raise IndexError(f"dim is {dim}, but the input has shape {self.shape}.")
        self.dim = dim % len(sizes)
        self.n = sizes[self.dim]
        self.outer = sizes[: self.dim] + sizes[self.dim + 1 :]
        self._is_plain = len(sizes) == 2 and self.dim == 1
        if x.dtype != self.rank_type:
            # float32 would merge neighbours among large integers or Python's floats.
            x = x.to(widest_float(x.device) if x.element_size() >= 4 else self.rank_type)
        self.rows = self._flatten(x)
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
        other = as_exact_tensor(other, self.rows.device)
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

    def without_padding(self, rows: Tensor, filler: float = 0) -> Tensor:
        """``rows`` (batch, n) with ``filler`` in place of the padding."""
        return rows if self.mask is None else rows.masked_fill(~self.mask, filler)

    def lengths(self) -> Tensor | int:
        """The number of real items in each list, (batch, 1), as a divisor: at least 1."""
        return self.n if self.mask is None else self.mask.sum(1, keepdim=True).clamp(min=1)

    def mean(self, values: Tensor) -> Tensor:
        """The mean of one value for each list, over the lists that have a real item; or 0."""
        if self.mask is None:
            return cast(values.sum() / max(values.shape[0], 1), self.rank_type)
        counted = self.mask.any(1)
        return cast(values.where(counted, 0).sum() / counted.sum().clamp(min=1), self.rank_type)


class Payload:
    """What the items of some lists carry: a vector, an image or a label each."""

    def __init__(self, lists: Lists, items: Tensor) -> None:
        items = torch.as_tensor(items, device=lists.rows.device)
        axes = len(lists.shape)
        if axes == 0 or tuple(items.shape[:axes]) != lists.shape:
            raise ValueError(
                f"items must have shape (*x.shape, ...) with an axis for the list, but x has "
                f"shape {lists.shape} and items has shape {tuple(items.shape)}."
            )
        self._lists, self._rest = lists, tuple(items.shape[axes:])
        self._dtype = torch.promote_types(lists.dtype, items.dtype)
        moved = cast(items, working_type(self._dtype)).movedim(lists.dim, axes - 1)
        flat = moved.reshape(*lists.rows.shape, math.prod(self._rest))
        self._flat = flat if lists.mask is None else flat.where(lists.mask[..., None], 0)

    def placed(self, weights: Tensor) -> Tensor:
        """The mixture of items at each position, for ``weights`` (batch, n, positions)."""
        with without_autocast(self._flat):
            mixed = cast(weights, self._flat.dtype).mT @ self._flat
        outer = self._lists.outer
        mixed = mixed.reshape(*outer, weights.shape[-1], *self._rest)
        return cast(mixed.movedim(len(outer), self._lists.dim), self._dtype)
