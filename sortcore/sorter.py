"""The base class, whose public methods lay a user's lists out as batches."""

from functools import partial
from numbers import Integral
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._batch_sorter import BatchSorter
from sortcore._lists import quantiles
from sortcore._lists.groups import lists_of
from sortcore._runtime.checks import tie_rule
from sortcore._runtime.execution import without_autocast
from sortcore._runtime.precision import as_tensor, cast, working_type


class Sorter(BatchSorter):
    """A differentiable stand-in for ``torch.sort``.

    A subclass defines ``batch_permutation``, or else ``batch_rank``. It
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
        standardize: Measure each list in units of its own spread, so that a given sharpness
            means the same at every scale. Sorted values come back in the list's units.
        hard: Give the exact results, with this sorter's gradient. ``loss`` stays as it is.
    """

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
        k: float | Tensor,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """Each item's membership among the ``k`` largest, in the shape of ``x``.

        The weights sum to ``k``, or to the number of real items if a list has fewer. ``k`` may be a
        tensor with a value for each list. With ``LapSum`` and ``FastSort`` it may be fractional,
        and then gets a gradient.

        >>> FastSort(1.0).topk_weights(torch.tensor([0.0, 0.4, 1.0, 5.0]), 2)
        tensor([0.0000, 0.2000, 0.8000, 1.0000])
        """
        lists = lists_of(x, dim, mask, groups)
        if isinstance(k, int | Integral | str | None):  # The last two get their error here.
            weights = partial(self._output, "topk_weights", k=lists.checked_k(k, 0))
            return cast(lists.by_item(weights), lists.dtype)
        if as_tensor(k).is_floating_point() and "any_k" not in self._shortcuts:
            raise ValueError(
                f"k must be an integer for {type(self).__name__}, or a tensor of integers, but is "
                f"{getattr(k, 'dtype', k)}. LapSum and FastSort take a fractional k."
            )

        def for_each(rows: Tensor, mask: Tensor | None, each: Tensor) -> Tensor:
            return self._weights_for_each(rows, mask, each[:, :1]) if rows.numel() else rows

        return cast(lists.by_item(for_each, lists.for_each(k)), lists.dtype)

    def topk(
        self,
        x: Tensor,
        k: int,
        items: Tensor | None = None,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """The ``k`` largest values, or their ``items`` (*x.shape, *rest), the largest first.

        The result has ``k`` in place of ``n``. It is the start of ``sort(x, descending=True)``, or
        of ``reorder`` likewise. A list with fewer than ``k`` items ends in zeros.

        >>> ErrorFreeSort().topk(torch.tensor([3.0, 1.0, 2.0]), 2, torch.tensor([30, 10, 20]))
        tensor([30., 20.])
        """
        lists = lists_of(x, dim, mask, groups)
        k = lists.checked_k(k, 0)

        def values(rows: Tensor, mask: Tensor | None) -> Tensor:
            largest = 0 - self._output("sort", rows, mask, descending=True)[:, :k]
            return cast(pad(largest, (0, k - largest.shape[1])), lists.dtype)

        def their_items(rows: Tensor, mask: Tensor | None, items: Tensor) -> Tensor:
            return self._in_order(-rows, mask, items, k, lists.dtype)

        if items is None:
            top = lists.by_list(values)
        else:
            top = lists.by_list(
                their_items, lists.paired("items", as_tensor(items), with_rest=True)
            )
        return top.movedim(len(lists.outer), lists.dim)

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
            return self._in_order(
                -rows if descending else rows, mask, items, rows.shape[1], lists.dtype
            )

        self._require_matrix()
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
        reduction: str = "mean",
    ) -> Tensor:
        """What trains ``scores`` to follow the ascending order of ``keys``.

        A list's loss is NaN if a score or key is. If the sorter adapts, it is of order 1.

        Args:
            ties: With ``any``, items with equal keys may come in any order. With ``stable``
                they must keep the order in which they are given, as in the papers.
            reduction: ``mean`` over the lists that have a real item, ``sum``, or ``none`` for a
                value for each list.

        >>> FastSort(0.1).loss(torch.tensor([3.0, 1.0, 2.0]), keys=torch.tensor([1, 0, 0]))
        tensor(0.)
        """
        lists = lists_of(scores, dim, mask, groups).with_an_order()
        losses = partial(self._losses, ties=tie_rule("ties", ties), each=reduction == "none")
        return lists.reduced(reduction, losses, lists.paired("keys", keys))

    def _in_order(
        self, rows: Tensor, mask: Tensor | None, items: Tensor, k: int, dtype: torch.dtype
    ) -> Tensor:
        """The mixtures of items (batch, n, *rest) at the first k positions."""
        dtype, rest = torch.promote_types(dtype, items.dtype), items.shape[2:]
        flat = cast(items, working_type(dtype))[..., None].flatten(2)
        with without_autocast(flat):
            mixed = self._mixed(rows, mask, flat, k)
        return cast(mixed.reshape(*mixed.shape[:2], *rest), dtype)
