"""The lists that lie along one dimension of a user's tensor, with the way back."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sortcore._runtime.checks import reduction_rule, whole
from sortcore._runtime.execution import is_eager
from sortcore._runtime.precision import (
    WORKING_TYPES,
    as_exact_tensor,
    as_tensor,
    cast,
    result_type,
    widened,
    widest_float,
    working_type,
)

OnBatch = Callable[..., Tensor]


def reduced(losses: Tensor, reduction: str, count: Tensor | None = None) -> Tensor:
    """The lists' losses, their sum, or their mean: over ``count`` of them, and 0 for none."""
    if reduction_rule("reduction", reduction) == "none":
        return losses
    if reduction == "sum" or losses.numel() == 0:
        return losses.sum()
    return losses.mean() if count is None else losses.sum() / count


class Lists:
    """Runs a function of a plain batch on a user's lists, and lays its result out as they are.

    The function is given the scores as (batch, n), in float32 or float64; then a mask of that
    shape, or None; then each of ``others``, which come from ``paired``, as (batch, n, ...).

    Attributes:
        dtype: The type in which values come back.
        rank_type: The type in which ranks and losses come back: float32 or float64.
    """

    def __init__(self, x: Tensor, dim: int, mask: Tensor | None) -> None:
        if isinstance(x, Tensor) and (dtype := x.dtype) in WORKING_TYPES:
            self.dtype = self.rank_type = dtype
        else:
            self.dtype, x = result_type(as_tensor(x).dtype), as_exact_tensor(x)
            self.rank_type = working_type(self.dtype)
            if x.dtype != self.rank_type:
                # float32 would merge neighbours among large integers or Python's floats.
                x = x.to(widest_float(x.device) if x.element_size() >= 4 else self.rank_type)
        axes = len(x.shape) or 1  # torch.sort takes a scalar as a list of one
        if not -axes <= dim < axes:
            raise IndexError(f"dim is {dim}, but the input has shape {tuple(x.shape)}.")
        self.scores, self.dim = x, dim % axes
        self._is_batch = axes == 2 and self.dim == 1
        self._mask = None if mask is None else self._checked_mask(mask)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.scores.shape)

    @property
    def n(self) -> int:
        """The length that no list exceeds."""
        return (self.shape or (1,))[self.dim]

    @property
    def outer(self) -> tuple[int, ...]:
        """The shape of a result with one value for each list."""
        return self.shape[: self.dim] + self.shape[self.dim + 1 :]

    def by_item(self, function: OnBatch, *others: Tensor) -> Tensor:
        """A result (batch, n, *rest) with a row for each item, as (*shape, *rest)."""
        if self._is_batch:
            return function(self.scores, self._mask, *others)
        result = self._apply(function, others)
        rest = result.shape[2:]
        moved = result.reshape(*self.outer, self.n, *rest).movedim(len(self.outer), self.dim)
        return moved.reshape((*self.shape, *rest))

    def by_list(self, function: OnBatch, *others: Tensor) -> Tensor:
        """A result (batch, *rest) with a row for each list, as (*outer, *rest)."""
        if self._is_batch:
            return function(self.scores, self._mask, *others)
        result = self._apply(function, others)
        return result.reshape((*self.outer, *result.shape[1:]))

    by_pair = by_list  # for a result (batch, n, n), which groups lay out differently

    def reduced(self, reduction: str, function: OnBatch, *others: Tensor) -> Tensor:
        """A loss, from a function that gives one for each list. A list of padding is left out."""
        losses = cast(self.by_list(function, *others), self.rank_type)
        if self._mask is None:
            return reduced(losses, reduction)
        counted = self.by_list(lambda _, mask: mask.any(1))
        return reduced(losses.where(counted, 0), reduction, counted.sum().clamp(min=1))

    def paired(self, name: str, other: Tensor, *, with_rest: bool = False) -> Tensor:
        """Check that ``other`` has a number for each score or, ``with_rest``, a tensor."""
        other, axes = as_exact_tensor(other, self.scores.device), len(self.shape)
        if with_rest and axes == 0:
            raise ValueError(f"The scores must have an axis for the list to order {name} along.")
        if tuple(other.shape[:axes] if with_rest else other.shape) != self.shape:
            raise ValueError(
                f"{name} must {'start with' if with_rest else 'have'} the shape of the scores, "
                f"{self.shape}, but has shape {tuple(other.shape)}."
            )
        return other

    def repeated(self, values: Tensor) -> Tensor:
        """A value for each list, of shape ``outer``, as one for each of its items."""
        return values.unsqueeze(self.dim).expand(self.shape or (1,)).reshape(self.shape)

    def checked_k(self, k: int, least: int) -> int:
        return whole("k", k, least, self.n)

    def for_each(self, k: Any) -> Tensor:
        """A k for each list as one for each item. Where checking would wait, a bad one is NaN."""
        given = as_exact_tensor(k, self.scores.device)
        trailing = zip(reversed(given.shape), reversed(self.outer), strict=False)
        if (
            given.dtype == torch.bool
            or given.ndim > len(self.outer)
            or any(own not in (1, size) for own, size in trailing)
        ):
            raise ValueError(
                f"k must be a number, or one for each list in the shape {self.outer}, but is "
                f"{given.dtype} of shape {tuple(given.shape)}."
            )
        wide = widened(given)
        is_valid = (wide >= 0) & (wide <= self.most_k)
        if wide.is_cpu and is_eager(wide) and not is_valid.all():
            raise ValueError(
                f"k must be from 0 to {self.most_k}, but is {given[~is_valid][0].item()}."
            )
        return self.repeated(wide.where(is_valid, math.nan).expand(self.outer))

    @property
    def most_k(self) -> float:
        return self.n

    def non_empty(self) -> "Lists":
        if self.n == 0:
            raise ValueError(f"The lists must not be empty, but the input has shape {self.shape}.")
        return self

    def with_an_order(self) -> "Lists":
        """For a loss or a metric, which would be perfect on a model's output of shape (n, 1)."""
        if self.n == 1 and self._mask is None and self.scores.numel() > 1:
            raise ValueError(
                f"The scores have shape {self.shape}, so each list along dim {self.dim} has one "
                "item, and no order. For one list, use scores.flatten(), and likewise its targets."
            )
        return self

    def _apply(self, function: OnBatch, others: tuple[Tensor, ...]) -> Tensor:
        if self._is_batch:
            return function(self.scores, self._mask, *others)
        mask = None if self._mask is None else self._as_batch(self._mask)
        return function(self._as_batch(self.scores), mask, *map(self._as_batch, others))

    def _as_batch(self, x: Tensor) -> Tensor:
        rest = x.shape[len(self.shape) :]
        return x.movedim(self.dim, len(self.outer)).reshape(math.prod(self.outer), self.n, *rest)

    def _checked_mask(self, mask: Tensor) -> Tensor:
        mask = as_tensor(mask, device=self.scores.device)
        if mask.dtype != torch.bool:
            raise TypeError(f"mask must be boolean, True at real items, but is {mask.dtype}.")
        trailing = zip(reversed(mask.shape), reversed(self.shape), strict=False)
        if mask.ndim > len(self.shape) or any(own not in (1, size) for own, size in trailing):
            raise ValueError(
                f"mask has shape {tuple(mask.shape)}, but the input has shape {self.shape}."
            )
        return mask.expand(self.shape)
