"""A sorter's definition on plain batches, and the way there from padded or non-finite lists.

An ``output`` names a result: ``sort``, ``rank``, ``topk_weights``, ``permutation``, ``loss``, or
``columns`` for the first ``k`` columns of the permutation matrix.
"""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import torch
from torch import Tensor

from sortcore._lists import non_finite
from sortcore._lists.groups import checked_ids
from sortcore._lists.layout import Lists
from sortcore._lists.matrix_losses import soft_loss
from sortcore._lists.padding import LengthGroups, real_positions
from sortcore._lists.scale import Standardized
from sortcore._lists.ties import Ties
from sortcore._runtime.execution import is_eager, is_plain_cpu, without_autocast
from sortcore._runtime.memory import require_room
from sortcore._runtime.settings import WithSettings, is_ours

_KERNEL_TYPES = (torch.float32, torch.float64)
_HOOKS = ("batch_permutation", "batch_sort", "batch_rank", "batch_topk_weights", "batch_loss")


class BatchSorter(WithSettings):
    """The half of ``Sorter`` that a subclass overrides."""

    _infinity_distance: ClassVar[float] = non_finite.INFINITY_DISTANCE
    # Whether the results are those of the hard sort, whatever the setting.
    _gives_exact_results: ClassVar[bool] = False
    # Whether, if there is a matrix, the values, the ranks and the loss are computed from it.
    _works_through_matrix: ClassVar[bool] = True
    # A shortcut around the batch_ methods is only right if no user has overridden one.
    _has_stock_hooks: ClassVar[bool] = True
    # An override that was written for version 0.1 has no such argument.
    _batch_loss_takes_ties: ClassVar[bool] = True
    _loss_takes_ties: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        cls._has_stock_hooks = all(is_ours(getattr(cls, hook)) for hook in _HOOKS)
        cls._batch_loss_takes_ties = "ties" in inspect.signature(cls.batch_loss).parameters
        loss = getattr(cls, "loss", None)
        cls._loss_takes_ties = callable(loss) and "ties" in inspect.signature(loss).parameters

    @property
    def has_permutation(self) -> bool:
        """Whether ``permutation`` and ``reorder`` are available."""
        return type(self).batch_permutation is not BatchSorter.batch_permutation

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

    def batch_loss(self, scores: Tensor, keys: Tensor, ties: str = "stable") -> Tensor:
        """The training loss, a mean over the batch. ``keys`` has any real type.

        By default ``soft_loss`` of ``P``. Without a matrix, the ranks' mean squared error, where
        items with equal keys share their mean error. An override need not take ``ties``.
        """
        if self.has_permutation:
            return soft_loss(self.batch_permutation(scores), keys, ties=ties)
        return rank_errors(self.batch_rank(scores), keys, None, ties).square().mean()

    # What the library's own sorters may override besides

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        """The first ``k`` columns of ``P``, of shape (batch, n, k), for 0 < k <= n."""
        if not self.has_permutation:
            return self._columns_from_topk_weights(x, k)
        require_room(x)
        return self.batch_permutation(x)[..., :k]

    def _columns_from_topk_weights(self, x: Tensor, k: int) -> Tensor:
        n = x.shape[1]
        beyond = [self._finite("topk_weights", x, None, n - j) for j in range(k + 1)]
        return -torch.stack(beyond, dim=-1).diff()

    def _standard_deviation(self, output: str, n: Any) -> Any:
        """The deviation that ``standardize`` gives a list of ``n`` items, a number or a tensor."""
        return 1.0

    def _takes_padding(self, output: str) -> bool:
        """Whether ``_with_padding`` gives this output, which spares a call for each length."""
        return False

    def _with_padding(self, output: str, x: Tensor, mask: Tensor, k: int) -> Tensor:
        raise NotImplementedError

    def _loss_with_padding(self, scores: Tensor, keys: Tensor, mask: Tensor, ties: str) -> Tensor:
        """The sum of the lists' losses."""
        raise NotImplementedError

    # The shortest way to a kernel. On short lists the general way costs more than the kernel.
    _by_cpu_kernel: Any = None  # or a method (output, x, ids) that gives the result or None

    def _directly(
        self,
        output: str,
        x: Tensor,
        dim: int,
        descending: bool,
        mask: Tensor | None,
        groups: Tensor | None,
    ) -> Tensor | None:
        """What ``_evaluate`` gives for the usual call, if a kernel can give it at once."""
        if self._by_cpu_kernel is None or self._standardizes or not self._has_stock_hooks:
            return None
        if mask is not None or not (is_plain_cpu(x) and x.dtype in _KERNEL_TYPES):
            return None
        result: Tensor | None = None
        if groups is not None:
            if is_eager(ids := checked_ids(groups, x, dim)):
                result = self._by_cpu_kernel(output, -x if descending else x, ids)
        elif len(shape := x.shape) == 2 and dim in (-1, 1) and shape[0] and shape[1] > 1:
            result = self._by_cpu_kernel(output, -x if descending else x, None)
        return result

    # From any lists to those methods

    def _evaluate(self, output: str, lists: Lists, descending: bool = False, k: int = 0) -> Tensor:
        """The result named ``output`` for each list, padded or not."""
        rows, mask = -lists.rows if descending else lists.rows, lists.mask
        with without_autocast(rows):
            if mask is None or rows.numel() == 0:
                return self._at_any_scale(output, rows, None, k)
            if self._takes_padding(output):
                return self._at_any_scale(output, rows, mask, k)
            groups = LengthGroups(mask)
            results = [self._at_any_scale(output, own, None, k) for own in groups.split(rows)]
            return groups.join(results, output, k)

    def _at_any_scale(self, output: str, rows: Tensor, mask: Tensor | None, k: int) -> Tensor:
        if not self._standardizes or rows.numel() == 0:
            return self._guarded(output, rows, mask, k)
        if output == "sort":
            result = self._standardized_sort(rows, mask)
        else:
            result = self._guarded(output, self._standard_scores(output, rows, mask), mask, k)
        if self._gives_exact_results:  # Standardizing rounds, and may even merge neighbours.
            exact = self._guarded(output, rows.detach(), mask, k).detach()
            return exact + (result - result.detach()).nan_to_num(0.0)
        return result

    def _spread_of(self, output: str, rows: Tensor, mask: Tensor | None) -> float | Tensor:
        n = rows.shape[1] if mask is None else mask.sum(1, keepdim=True).clamp(min=1).to(rows.dtype)
        spread: float | Tensor = self._standard_deviation(output, n)
        return spread

    def _standard_scores(self, output: str, rows: Tensor, mask: Tensor | None) -> Tensor:
        spread = self._spread_of(output, rows, mask)
        if is_plain_cpu(rows) and non_finite.known_finite(rows):
            from sortcore._lists.scale_cpu import StandardScores  # Numba loads slowly

            scores: Tensor = StandardScores.apply(rows, mask, spread)
            return scores
        counted = rows.isfinite() if mask is None else rows.isfinite() & mask
        return Standardized(rows, counted).scores(spread, for_values=False).where(counted, rows)

    def _standardized_sort(self, rows: Tensor, mask: Tensor | None) -> Tensor:
        spread = self._spread_of("sort", rows, mask)
        if mask is None and non_finite.known_finite(rows):
            lists = Standardized(rows, None)
            scores = lists.scores(spread, for_values=True)
            return lists.restored(self._finite("sort", scores, None, 0), spread)
        counted = rows.isfinite() if mask is None else rows.isfinite() & mask
        lists = Standardized(rows, counted)
        scores = lists.scores(spread, for_values=True).where(counted, rows)
        values = self._guarded("sort", scores, mask, 0)
        is_value = values.isfinite() if mask is None else values.isfinite() & real_positions(mask)
        return lists.restored(values.where(is_value, 0), spread).where(is_value, values)

    def _guarded(self, output: str, rows: Tensor, mask: Tensor | None, k: int) -> Tensor:
        if non_finite.known_finite(rows) or rows.numel() == 0:
            return self._finite(output, rows, mask, k)
        if mask is not None:
            rows = rows.where(mask, 0)
            if non_finite.known_finite(rows):
                return self._finite(output, rows, mask, k)
        if output == "sort":
            # Soft values are averages, which a distant stand-in would drag along.
            values = self._finite(output, non_finite.with_stand_ins(rows, 2.0), mask, k)
            result = non_finite.with_infinities(values, rows, mask)
        else:
            finite = non_finite.with_stand_ins(rows, self._infinity_distance)
            result = self._finite(output, finite, mask, k)
        spoiled = non_finite.with_nan_rows(result, rows)
        if mask is None:
            return spoiled
        return spoiled.where(real_positions(mask) if output == "sort" else mask, result)

    def _finite(self, output: str, rows: Tensor, mask: Tensor | None, k: int) -> Tensor:
        batch, n = rows.shape
        # Trivial results are still computed from the rows, so that backward() works.
        if output == "columns":
            k = min(k, n)
            if batch == 0 or n < 2 or k == 0:
                return rows[..., None].expand(-1, n, k) * 0 + 1
            return self._leading_columns(rows, k)
        if output == "topk_weights" and (batch == 0 or not 0 < k < n):
            return rows * 0 + ((1 if mask is None else mask) if k else 0)
        if batch == 0 or n < 2:
            if output == "sort":
                return rows.clone() if mask is None else rows.where(mask, 0)
            return (rows if output == "rank" else rows[..., None].expand(-1, n, n)) * 0 + 1
        if mask is not None:
            return self._with_padding(output, rows, mask, k)
        if output == "topk_weights":
            return self.batch_topk_weights(rows, k)
        hook: Callable[[Tensor], Tensor] = getattr(self, "batch_" + output)
        result = hook(rows)
        expected = (batch, n, n) if output == "permutation" else (batch, n)
        if result.shape != expected:
            raise ValueError(
                f"{type(self).__name__}.batch_{output} must return shape {expected}, "
                f"but returned {tuple(result.shape)}."
            )
        return result

    def _loss_of_lists(self, lists: Lists, keys: Tensor, ties: str) -> Tensor:
        rows, mask = lists.rows, lists.mask
        if mask is None or rows.numel() == 0:
            return self._guarded_loss(rows, keys, None, ties)
        if self._takes_padding("loss") and lists.n > 1:
            rows, keys = lists.without_padding(rows), lists.without_padding(keys)
            total = self._guarded_loss(rows, keys, mask, ties)
        else:
            groups = LengthGroups(mask)
            pairs = zip(groups.split(rows), groups.split(keys), strict=True)
            losses = [len(own) * self._guarded_loss(own, true, None, ties) for own, true in pairs]
            total = torch.stack(losses).sum()
        return total / mask.any(dim=1).sum().clamp(min=1)

    def _guarded_loss(self, scores: Tensor, keys: Tensor, mask: Tensor | None, ties: str) -> Tensor:
        if scores.shape[0] == 0 or scores.shape[1] < 2:
            return non_finite.with_nan_of((scores.nan_to_num() * 0).sum(), scores)
        if self.has_permutation and self._works_through_matrix:
            require_room(scores)
        with without_autocast(scores):
            if self._standardizes:
                scores = self._standard_scores("loss", scores, mask)
            is_finite = non_finite.known_finite(scores)
            x = scores if is_finite else non_finite.with_stand_ins(scores, self._infinity_distance)
            if mask is not None:
                loss = self._loss_with_padding(x, keys, mask, ties)
            elif self._batch_loss_takes_ties:
                loss = self.batch_loss(x, keys, ties=ties)
            else:
                loss = self.batch_loss(x, keys)
        return non_finite.with_nan_of(
            loss if is_finite else non_finite.with_nan_of(loss, scores), keys
        )


def rank_errors(ranks: Tensor, keys: Tensor, mask: Tensor | None, ties: str) -> Tensor:
    """How far each rank lies above the true one. It is 0 at padding.

    Items with equal keys get the mean of their errors, which is 0 exactly when they hold their
    stretch of ranks in some order. Pulling each to the middle would pull their scores together.
    """
    true = Ties(keys, mask, ties)
    errors = ranks - true.mean_ranks(ranks.dtype)
    if ties == "stable":
        return errors if mask is None else errors.where(mask, 0)
    if mask is None:
        return true.means(errors).where(true.size < keys.shape[1], 0)
    return true.means(errors).where(mask & (true.size < mask.sum(1, keepdim=True)), 0)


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
