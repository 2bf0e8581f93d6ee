"""The base class that turns a definition on plain batches into a whole sorter.

An ``output`` names a result: ``sort``, ``rank``, ``topk_weights``, ``permutation``, ``loss``, or
``columns`` for the first ``k`` columns of the permutation matrix.
"""

import inspect
from functools import partial
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists import non_finite, quantiles
from sortcore._lists.groups import lists_of
from sortcore._lists.matrix_losses import soft_loss
from sortcore._lists.padding import LengthGroups, lengths, without_padding
from sortcore._lists.scale import StandardScores, standardized_sort
from sortcore._lists.ties import rank_errors
from sortcore._runtime.checks import tie_rule
from sortcore._runtime.execution import has_autocast, is_only_compiled, without_autocast
from sortcore._runtime.memory import require_room
from sortcore._runtime.precision import as_tensor, cast, working_type
from sortcore._runtime.settings import WithSettings

_METHODS = {
    "permutation": "batch_permutation",
    "sort": "batch_sort",
    "rank": "batch_rank",
    "topk_weights": "batch_topk_weights",
    "loss": "batch_loss",
}


class Sorter(WithSettings):
    """A differentiable stand-in for ``torch.sort``.

    A subclass defines ``batch_permutation``, or else ``batch_sort`` and ``batch_rank``. It
    may define any other ``batch_`` method too; the missing ones are derived. They are given
    finite float32 or float64 scores of shape (batch, n), with batch >= 1 and n >= 2, and
    order them ascending. The public methods deal with everything else.

    Every public method takes:
        dim: The dimension along which the lists lie.
        mask: True at real items. They get the result that they would get alone. Padding
            takes the last positions, is 0 in ``sort`` and ``reorder``, and gets no gradient.
        groups: An id for each item of a flat ``x``, in any order. The items with one id are a
            list, and the places that they hold in ``x`` are its positions. A result for each
            list comes in ascending order of the ids.

    A list with a NaN in it gives NaN. Infinities go to the ends.

    Args:
        standardize: Measure each list in its own standard deviations, so that the sorter's
            setting means the same at every scale. Sorted values come back in the list's units.
    """

    _infinity_distance: ClassVar[float] = non_finite.INFINITY_DISTANCE
    # Whether the results are those of the hard sort, whatever the setting.
    _gives_exact_results: ClassVar[bool] = False
    # Whether, if there is a matrix, the values, the ranks and the loss are computed from it.
    _works_through_matrix: ClassVar[bool] = True
    # Faster ways than the derived ones. With "masked_rank", say, batch_rank takes mask=, which
    # spares a call for each length. With "columns", _leading_columns needs no whole matrix. With
    # "compiled_rank", the operator that torch.compile calls deals with NaN and infinities itself.
    _shortcuts: ClassVar[tuple[str, ...]] = ()
    _batch_loss_takes_ties: ClassVar[bool] = True

    def __init_subclass__(cls, **options: Any) -> None:
        """A class that replaces a part of the definition inherits no shortcut around it."""
        super().__init_subclass__(**options)
        definer = next(base for base in cls.__mro__ if vars(base).keys() & _METHODS.values())
        cls._shortcuts = vars(definer).get("_shortcuts", ())
        if cls.loss is not Sorter.loss or cls.permutation is not Sorter.permutation:
            cls._shortcuts = tuple(name for name in cls._shortcuts if name != "objective")
        cls._batch_loss_takes_ties = "ties" in inspect.signature(cls.batch_loss).parameters

    @property
    def has_permutation(self) -> bool:
        """Whether ``permutation`` and ``reorder`` are available."""
        return type(self).batch_permutation is not Sorter.batch_permutation

    def forward(self, x: Tensor, dim: int = -1, **options: Any) -> Tensor:
        """The same as ``sort``."""
        return self.sort(x, dim, **options)

    def sort(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """The values in order, in the shape of ``x``: a soft ``x.sort(dim).values``.

        >>> LapSum(0.5).sort(torch.tensor([3.0, 1.0, 2.0]))
        tensor([0.9285, 2.0000, 3.0715])
        """
        lists = lists_of(x, dim, mask, groups)
        values = lists.by_item(partial(self._output, "sort", descending=descending))
        return cast(0 - values if descending else values, lists.dtype)

    def rank(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """Each item's position, in the shape of ``x``: a soft ``x.argsort().argsort() + 1``.

        Ranks are float32 or float64, since half precision cannot count far.

        >>> ErrorFreeSort().rank(torch.tensor([3.0, 9.0, 2.0, 8.0]), groups=[0, 1, 0, 1])
        tensor([2., 2., 1., 1.])
        """
        lists = lists_of(x, dim, mask, groups)
        ranks = lists.by_item(partial(self._output, "rank", descending=descending))
        return cast(ranks, lists.rank_type)

    def permutation(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """``P`` of shape (*other dims, n, n): the weight of item ``i`` at position ``j``.

        >>> ErrorFreeSort().permutation(torch.tensor([3.0, 1.0, 2.0])).argmax(dim=1)
        tensor([2, 0, 1])
        """
        lists = lists_of(x, dim, mask, groups)
        return cast(lists.by_pair(partial(self._matrix, descending=descending)), lists.dtype)

    def topk_weights(
        self,
        x: Tensor,
        k: int,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """Each item's membership among the ``k`` largest, in the shape of ``x``.

        The weights sum to ``k``, or to the number of real items if a list has fewer.

        >>> FastSort().topk_weights(torch.tensor([0.0, 0.4, 1.0, 5.0]), 2)
        tensor([0.0000, 0.2000, 0.8000, 1.0000])
        """
        lists = lists_of(x, dim, mask, groups)
        weights = lists.by_item(partial(self._output, "topk_weights", k=lists.checked_k(k, 0)))
        return cast(weights, lists.dtype)

    def topk(
        self,
        x: Tensor,
        k: int,
        items: Tensor,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """The ``items`` (*x.shape, *rest) of the ``k`` largest, the largest first.

        The result has ``k`` in place of ``n``. Where there is a matrix, it is the start of
        ``reorder(x, items, descending=True)``. A list with fewer than ``k`` items ends in zeros.

        >>> ErrorFreeSort().topk(torch.tensor([3.0, 1.0, 2.0]), 2, torch.tensor([30, 10, 20]))
        tensor([30., 20.])
        """
        lists = lists_of(x, dim, mask, groups)
        items = lists.paired("items", as_tensor(items), with_rest=True)
        k = lists.checked_k(k, 0)

        def largest(rows: Tensor, mask: Tensor | None, items: Tensor) -> Tensor:
            require_room(rows, columns=k)
            weights = self._output("columns", rows, mask, descending=True, k=k)
            return _mixed(items, pad(weights, (0, k - weights.shape[2])), mask, lists.dtype)

        return lists.by_list(largest, items).movedim(len(lists.outer), lists.dim)

    def quantile(
        self,
        x: Tensor,
        q: float | Tensor,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """``torch.quantile`` of the soft-sorted values, of shape (*q.shape, *other dims).

        >>> ErrorFreeSort().quantile(torch.tensor([4.0, 1.0, 2.0, 9.0]), 0.5)
        tensor(3.)
        """
        lists = lists_of(x, dim, mask, groups).non_empty()
        levels = quantiles.checked_levels(q, like=lists.scores)

        def at_levels(rows: Tensor, mask: Tensor | None) -> Tensor:
            return quantiles.interpolate(self._output("sort", rows, mask), levels.flatten(), mask)

        result = lists.by_list(at_levels).movedim(-1, 0)
        return cast(result.reshape((*levels.shape, *lists.outer)), lists.dtype)

    def reorder(
        self,
        x: Tensor,
        items: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """``items`` of shape (*x.shape, *rest) in the order of ``x``: ``P^T items``.

        >>> ErrorFreeSort().reorder(torch.tensor([3.0, 1.0, 2.0]), torch.tensor([30, 10, 20]))
        tensor([10., 20., 30.])
        """
        lists = lists_of(x, dim, mask, groups)

        def in_order(rows: Tensor, mask: Tensor | None, items: Tensor) -> Tensor:
            return _mixed(items, self._matrix(rows, mask, descending), mask, lists.dtype)

        items = lists.paired("items", as_tensor(items), with_rest=True)
        return lists.by_item(in_order, items)

    def loss(
        self,
        scores: Tensor,
        keys: Tensor,
        *,
        dim: int = -1,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
        ties: str = "any",
    ) -> Tensor:
        """The scalar that trains ``scores`` to follow the ascending order of ``keys``.

        It is the mean over the lists that have a real item, and NaN if a score or key is.

        Args:
            ties: With ``any``, items with equal keys may come in any order. With ``stable``
                they must keep the order in which they are given, as in the papers.

        >>> FastSort(0.1).loss(torch.tensor([3.0, 1.0, 2.0]), keys=torch.tensor([1, 0, 0]))
        tensor(0.)
        """
        lists = lists_of(scores, dim, mask, groups).with_an_order()
        keys = lists.paired("keys", keys)
        return lists.mean(partial(self._mean_loss, ties=tie_rule("ties", ties)), keys)

    # The definition, on plain batches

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

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        """The first ``k`` columns of ``P``, of shape (batch, n, k), for 0 < k <= n."""
        if not self.has_permutation:
            return self._columns_from_topk_weights(x, k)
        require_room(x)
        return self.batch_permutation(x)[..., :k]

    def _columns_from_topk_weights(self, x: Tensor, k: int) -> Tensor:
        beyond = [self._of_finite("topk_weights", None, x.shape[1] - j, x) for j in range(k + 1)]
        return -torch.stack(beyond, dim=-1).diff()

    def _standard_deviation(self, output: str, n: Any) -> Any:
        """The deviation that ``standardize`` gives a list of ``n`` items, a number or a tensor."""
        return 1.0

    # From any batch to that definition

    def _matrix(self, rows: Tensor, mask: Tensor | None, descending: bool) -> Tensor:
        if not self.has_permutation:
            raise NotImplementedError(
                f"{type(self).__name__} has no permutation matrix, so it has no permutation() "
                "or reorder(). Use sort(), rank(), topk_weights() or topk(), or another sorter."
            )
        require_room(rows)
        return self._output("permutation", rows, mask, descending)

    def _output(
        self, output: str, rows: Tensor, mask: Tensor | None, descending: bool = False, k: int = 0
    ) -> Tensor:
        rows = -rows if descending else rows
        if has_autocast(rows):
            with without_autocast(rows):
                return self._output(output, rows, mask, k=k)
        if mask is not None and rows.numel() and "masked_" + output not in self._shortcuts:
            by_length = LengthGroups(mask)
            results = [self._output(output, own, None, k=k) for own in by_length.split(rows)]
            return by_length.join(results, output, k)
        if not self._standardizes or rows.numel() == 0:
            return self._of_any_scores(output, mask, k, rows)
        compute, spread = (
            partial(self._of_any_scores, output, mask, k),
            self._spread(output, rows, mask),
        )
        if output == "sort":
            result = standardized_sort(compute, rows, mask, spread)
        else:
            result = compute(StandardScores(mask, spread)(rows))
        if self._gives_exact_results:  # Standardizing rounds, and may even merge neighbours.
            return compute(rows.detach()).detach() + (result - result.detach()).nan_to_num(0.0)
        return result

    def _spread(self, output: str, rows: Tensor, mask: Tensor | None) -> Any:
        n = lengths(rows, mask)
        return self._standard_deviation(output, n.to(rows.dtype) if isinstance(n, Tensor) else n)

    def _of_any_scores(self, output: str, mask: Tensor | None, k: int, rows: Tensor) -> Tensor:
        if non_finite.known_finite(rows) or rows.numel() == 0:
            return self._of_finite(output, mask, k, rows)
        compute = partial(self._of_finite, output, mask, k)
        is_operator = "compiled_" + output in self._shortcuts and is_only_compiled(rows)
        if is_operator and mask is None and rows.shape[1] > 1 and not self._learns_a_setting():
            return compute(rows)
        return non_finite.of_any_scores(compute, output, rows, mask, self._infinity_distance)

    def _of_finite(self, output: str, mask: Tensor | None, k: int, rows: Tensor) -> Tensor:
        batch, n = rows.shape
        # Trivial results are still computed from the rows, so that backward() works.
        if output == "columns":
            k = min(k, n)
            if batch == 0 or n < 2 or k == 0:
                return self._with_learned(rows)[..., None].expand(-1, n, k) * 0 + 1
            definer = type(self) if "columns" in self._shortcuts else Sorter
            return definer._leading_columns(self, rows, k)
        if output == "topk_weights" and (batch == 0 or not 0 < k < n):
            return self._with_learned(rows) * 0 + ((1 if mask is None else mask) if k else 0)
        if batch == 0 or n < 2:
            rows = self._with_learned(rows)
            if output == "sort":
                return rows.clone() if mask is None else rows.where(mask, 0)
            return (rows if output == "rank" else rows[..., None].expand(-1, n, n)) * 0 + 1
        method, arguments = getattr(self, _METHODS[output]), (rows, k) if k else (rows,)
        result: Tensor = method(*arguments) if mask is None else method(*arguments, mask=mask)
        expected = (batch, n, n) if output == "permutation" else (batch, n)
        if result.shape != expected:
            raise ValueError(
                f"{type(self).__name__}.batch_{output} must return shape {expected}, "
                f"but returned {tuple(result.shape)}."
            )
        return result

    def _mean_loss(self, scores: Tensor, mask: Tensor | None, keys: Tensor, ties: str) -> Tensor:
        if mask is not None and scores.numel() and "masked_loss" not in self._shortcuts:
            by_length = LengthGroups(mask)
            pairs = zip(by_length.split(scores), by_length.split(keys), strict=True)
            losses = [len(own) * self._mean_loss(own, None, true, ties) for own, true in pairs]
            return torch.stack(losses).sum() / mask.any(dim=1).sum().clamp(min=1)
        scores, keys = without_padding(scores, mask), without_padding(keys, mask)
        if scores.shape[0] == 0 or scores.shape[1] < 2:
            return non_finite.with_nan_of(self._with_learned(scores.nan_to_num() * 0).sum(), scores)
        if self._works_through_matrix and self.has_permutation:
            require_room(scores)
        options: dict[str, Any] = {"ties": ties} if self._batch_loss_takes_ties else {}
        if mask is not None:
            options["mask"] = mask
        with without_autocast(scores):
            if self._standardizes:
                scores = StandardScores(mask, self._spread("loss", scores, mask))(scores)
            if non_finite.known_finite(scores):
                loss = self.batch_loss(scores, keys, **options)
            else:
                finite = non_finite.with_stand_ins(scores, self._infinity_distance)
                loss = non_finite.with_nan_of(self.batch_loss(finite, keys, **options), scores)
        return non_finite.with_nan_of(loss, keys)


def _mixed(items: Tensor, weights: Tensor, mask: Tensor | None, dtype: torch.dtype) -> Tensor:
    """The mixture of items (batch, n, *rest) at each position of weights (batch, n, positions)."""
    dtype, rest = torch.promote_types(dtype, items.dtype), items.shape[2:]
    flat = cast(items, working_type(dtype))[..., None].flatten(2)
    flat = flat if mask is None else flat.where(mask[..., None], 0)
    with without_autocast(flat):
        mixed = cast(weights, flat.dtype).mT @ flat
    return cast(mixed.reshape(*mixed.shape[:2], *rest), dtype)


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
