"""The base class that turns a definition on plain batches into a whole sorter."""

import math
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from sortcore import non_finite, quantiles
from sortcore.arguments import Check, whole
from sortcore.execution import without_autocast
from sortcore.lists import Lists, cast, working_type
from sortcore.memory import require_room
from sortcore.padding import LengthGroups
from sortcore.permutation_losses import soft_loss


class Sorter(nn.Module):
    """A differentiable stand-in for ``torch.sort``.

    A subclass defines ``batch_permutation``, or else ``batch_sort`` and ``batch_rank``. It
    may define any other ``batch_`` method too; the missing ones are derived. They are given
    finite float32 or float64 scores of shape (batch, n), with batch >= 1 and n >= 2, and
    order them ascending. The public methods deal with everything else.

    Every public method takes:
        dim: The dimension along which the lists lie.
        mask: True at real items. They get the result that they would get alone. Padding
            takes the last positions, is 0 in ``sort`` and ``reorder``, and gets no gradient.

    A list with a NaN in it gives NaN. Infinities go to the ends.
    """

    # Attributes that are checked whenever they are set, and shown by repr().
    _checks: ClassVar[dict[str, Check]] = {}
    # How far beyond a list's finite items an infinity is taken to lie, as a factor.
    _infinity_distance: ClassVar[float] = 1000.0

    def __setattr__(self, name: str, value: Any) -> None:
        check = self._checks.get(name)
        super().__setattr__(name, value if check is None else check(name, value))

    def extra_repr(self) -> str:
        return ", ".join(f"{name}={getattr(self, name)!r}" for name in self._checks)

    @property
    def has_permutation(self) -> bool:
        """Whether ``permutation`` and ``reorder`` are available."""
        return type(self).batch_permutation is not Sorter.batch_permutation

    def batch_permutation(self, x: Tensor) -> Tensor:
        """``P`` of shape (batch, n, n): the weight of item ``i`` at position ``j``."""
        raise NotImplementedError(
            f"{type(self).__name__} must define batch_permutation, "
            "or else batch_sort and batch_rank."
        )

    def batch_sort(self, x: Tensor) -> Tensor:
        """The ascending values, of shape (batch, n). By default ``P^T x``."""
        require_room(x)
        return (x[:, None] @ self.batch_permutation(x))[:, 0]

    def batch_rank(self, x: Tensor) -> Tensor:
        """The ranks from 1, of shape (batch, n). By default ``P (1, ..., n)``."""
        require_room(x)
        positions = torch.arange(1, x.shape[1] + 1, dtype=x.dtype, device=x.device)
        return self.batch_permutation(x) @ positions

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        """Membership among the ``k`` largest, of shape (batch, n), for 0 < k < n.

        By default the sum of the last ``k`` columns of ``P``. Without a matrix, the weights
        in [0, 1] that sum to ``k`` and lie nearest to the ranks.
        """
        if not self.has_permutation:
            return _nearest_weights(self.batch_rank(x), k)
        require_room(x)
        return self.batch_permutation(x)[..., -k:].sum(dim=-1)

    def batch_loss(self, scores: Tensor, keys: Tensor) -> Tensor:
        """The training loss, a mean over the batch. ``keys`` has any real type.

        By default ``soft_loss`` of ``P``. Without a matrix, the ranks' mean squared error.
        """
        if self.has_permutation:
            return soft_loss(self.batch_permutation(scores), keys)
        true_ranks = keys.argsort(dim=1, stable=True).argsort(dim=1) + 1
        return (self.batch_rank(scores) - true_ranks).square().mean()

    def forward(
        self, x: Tensor, dim: int = -1, *, descending: bool = False, mask: Tensor | None = None
    ) -> Tensor:
        """The same as ``sort``."""
        return self.sort(x, dim, descending=descending, mask=mask)

    def sort(
        self, x: Tensor, dim: int = -1, *, descending: bool = False, mask: Tensor | None = None
    ) -> Tensor:
        """The values in order, in the shape of ``x``: a soft ``x.sort(dim).values``."""
        lists = Lists(x, dim, mask)
        values = self._evaluate("sort", lists, descending)
        return lists.restore(cast(0 - values if descending else values, lists.dtype))

    def rank(
        self, x: Tensor, dim: int = -1, *, descending: bool = False, mask: Tensor | None = None
    ) -> Tensor:
        """Each item's position, in the shape of ``x``: a soft ``x.argsort().argsort() + 1``.

        Ranks are float32 or float64, since half precision cannot count far.
        """
        lists = Lists(x, dim, mask)
        return lists.restore(self._evaluate("rank", lists, descending))

    def permutation(
        self, x: Tensor, dim: int = -1, *, descending: bool = False, mask: Tensor | None = None
    ) -> Tensor:
        """``P`` of shape (*other dims, n, n): the weight of item ``i`` at position ``j``."""
        lists = Lists(x, dim, mask)
        matrix = cast(self._matrix(lists, descending), lists.dtype)
        return matrix if len(lists.outer) == 1 else matrix.reshape(*lists.outer, lists.n, lists.n)

    def topk_weights(
        self, x: Tensor, k: int, dim: int = -1, *, mask: Tensor | None = None
    ) -> Tensor:
        """Each item's membership among the ``k`` largest, in the shape of ``x``.

        The weights sum to ``k``, or to the number of real items if a mask leaves fewer.
        """
        lists = Lists(x, dim, mask)
        weights = self._evaluate("topk_weights", lists, k=whole("k", k, 0, lists.n))
        return lists.restore(cast(weights, lists.dtype))

    def quantile(
        self, x: Tensor, q: float | Tensor, dim: int = -1, *, mask: Tensor | None = None
    ) -> Tensor:
        """``torch.quantile`` of the soft-sorted values, of shape (*q.shape, *other dims)."""
        lists = Lists(x, dim, mask)
        levels = quantiles.checked_levels(q, like=lists.rows)
        if lists.n == 0:
            raise ValueError(f"An empty list has no quantile, but x has shape {lists.shape}.")
        result = quantiles.interpolate(self._evaluate("sort", lists), levels.flatten(), lists.mask)
        return cast(result.T.reshape((*levels.shape, *lists.outer)), lists.dtype)

    def reorder(
        self,
        x: Tensor,
        items: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
    ) -> Tensor:
        """``items`` of shape (*x.shape, *rest) in the order of ``x``: ``P^T items``."""
        lists = Lists(x, dim, mask)
        items = torch.as_tensor(items, device=lists.rows.device)
        axes = len(lists.shape)
        if axes == 0 or tuple(items.shape[:axes]) != lists.shape:
            raise ValueError(
                f"items must have shape (*x.shape, ...) with an axis for the list, but x has "
                f"shape {lists.shape} and items has shape {tuple(items.shape)}."
            )
        dtype = torch.promote_types(lists.dtype, items.dtype)
        moved = cast(items, working_type(dtype)).movedim(lists.dim, axes - 1)
        flat = moved.reshape(*lists.rows.shape, math.prod(items.shape[axes:]))
        if lists.mask is not None:
            flat = flat.where(lists.mask[..., None], 0)
        with without_autocast(flat):
            ordered = cast(self._matrix(lists, descending), flat.dtype).mT @ flat
        return cast(ordered.reshape(moved.shape).movedim(axes - 1, lists.dim), dtype)

    def loss(
        self, scores: Tensor, keys: Tensor, *, dim: int = -1, mask: Tensor | None = None
    ) -> Tensor:
        """The scalar that trains ``scores`` to follow the stable ascending order of ``keys``.

        It is the mean over the lists that have a real item, and NaN if a score or key is.
        """
        lists = Lists(scores, dim, mask)
        keys = lists.paired("keys", keys)
        if lists.mask is None or lists.rows.numel() == 0:
            return self._loss(lists.rows, keys)
        groups = LengthGroups(lists.mask)
        pairs = zip(groups.split(lists.rows), groups.split(keys), strict=True)
        total = torch.stack([len(rows) * self._loss(rows, own) for rows, own in pairs]).sum()
        return total / lists.mask.any(dim=1).sum().clamp(min=1)

    def _loss(self, scores: Tensor, keys: Tensor) -> Tensor:
        if scores.shape[0] == 0 or scores.shape[1] < 2:
            return non_finite.with_nan_of((scores.nan_to_num() * 0).sum(), scores)
        if self.has_permutation:
            require_room(scores)
        with without_autocast(scores):
            if non_finite.known_finite(scores):
                loss = self.batch_loss(scores, keys)
            else:
                finite = non_finite.with_stand_ins(scores, self._infinity_distance)
                loss = non_finite.with_nan_of(self.batch_loss(finite, keys), scores)
        return non_finite.with_nan_of(loss, keys)

    def _matrix(self, lists: Lists, descending: bool) -> Tensor:
        if not self.has_permutation:
            raise NotImplementedError(
                f"{type(self).__name__} has no permutation matrix, so it has no permutation() "
                "or reorder(). Use sort(), rank() or topk_weights(), or another sorter."
            )
        require_room(lists.rows)
        return self._evaluate("permutation", lists, descending)

    def _evaluate(self, output: str, lists: Lists, descending: bool = False, k: int = 0) -> Tensor:
        """The result named ``output`` for each list, padded or not."""
        rows = -lists.rows if descending else lists.rows
        with without_autocast(rows):
            if lists.mask is None or rows.numel() == 0:
                return self._unpadded(output, rows, k)
            groups = LengthGroups(lists.mask)
            results = [self._unpadded(output, group, k) for group in groups.split(rows)]
            return groups.join(results, output)

    def _unpadded(self, output: str, rows: Tensor, k: int) -> Tensor:
        if rows.numel() == 0 or non_finite.known_finite(rows):
            return self._finite(output, rows, k)
        if output == "sort":
            # Soft values are averages, which a distant stand-in would drag along.
            values = self._finite(output, non_finite.with_stand_ins(rows, 2.0), k)
            result = non_finite.with_infinities(values, rows)
        else:
            finite = non_finite.with_stand_ins(rows, self._infinity_distance)
            result = self._finite(output, finite, k)
        return non_finite.with_nan_rows(result, rows)

    def _finite(self, output: str, rows: Tensor, k: int) -> Tensor:
        batch, n = rows.shape
        # Trivial results are still computed from the rows, so that backward() works.
        if output == "topk_weights":
            if batch == 0 or not 0 < k < n:
                return rows * 0 + (1 if k else 0)
            return self.batch_topk_weights(rows, k)
        if batch == 0 or n < 2:
            if output == "sort":
                return rows.clone()
            return (rows if output == "rank" else rows[..., None].expand(-1, n, n)) * 0 + 1
        hook: Callable[[Tensor], Tensor] = getattr(self, "batch_" + output)
        result = hook(rows)
        expected = (batch, n, n) if output == "permutation" else (batch, n)
        if result.shape != expected:
            raise ValueError(
                f"{type(self).__name__}.batch_{output} must return shape {expected}, "
                f"but returned {tuple(result.shape)}."
            )
        return result


def _nearest_weights(ranks: Tensor, k: int) -> Tensor:
    """``clamp(ranks - level, 0, 1)``, with the level at which each row sums to ``k``."""
    n = ranks.shape[1]
    # The sum is piecewise linear in the level: an item leaves 1 at rank - 1, and is 0 at rank.
    corners, origin = torch.cat([ranks - 1, ranks], dim=1).sort(dim=1, stable=True)
    falling = torch.where(origin < n, 1, -1).cumsum(dim=1)
    sums = n - (falling.roll(1, dims=1) * corners.diff(dim=1, prepend=corners[:, :1])).cumsum(dim=1)
    last = (sums >= k).sum(dim=1, keepdim=True) - 1
    level = (corners + (sums - k) / falling.clamp(min=1)).gather(1, last)
    return (ranks - level).clamp(0, 1)
