"""The base class that turns a definition on plain batches into a whole sorter."""

from functools import partial

import torch
from torch import Tensor

from sortcore._lists import quantiles
from sortcore._lists.groups import Groups
from sortcore._lists.layout import Lists, Payload, as_exact_tensor, cast
from sortcore._runtime.checks import tie_rule, whole
from sortcore._runtime.memory import require_room
from sortcore.batch_sorter import BatchSorter


class Sorter(BatchSorter):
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

    def forward(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """The same as ``sort``."""
        if groups is None:  # A subclass's own sort may not know the argument.
            return self.sort(x, dim, descending=descending, mask=mask)
        return self.sort(x, dim, descending=descending, mask=mask, groups=groups)

    def sort(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """The values in order, in the shape of ``x``: a soft ``x.sort(dim).values``."""
        if (values := self._directly("sort", x, dim, descending, mask, groups)) is not None:
            return 0 - values if descending else values
        if groups is not None:
            each = partial(Sorter.sort, self, descending=descending)
            return Groups(groups, x, dim, mask).by_item(each)
        lists = Lists(x, dim, mask)
        values = self._evaluate("sort", lists, descending)
        return lists.restore(cast(0 - values if descending else values, lists.dtype))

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
        """
        if (ranks := self._directly("rank", x, dim, descending, mask, groups)) is not None:
            return ranks
        if groups is not None:
            each = partial(Sorter.rank, self, descending=descending)
            return Groups(groups, x, dim, mask).by_item(each)
        lists = Lists(x, dim, mask)
        return lists.restore(cast(self._evaluate("rank", lists, descending), lists.rank_type))

    def permutation(
        self,
        x: Tensor,
        dim: int = -1,
        *,
        descending: bool = False,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """``P`` of shape (*other dims, n, n): the weight of item ``i`` at position ``j``."""
        if (matrix := self._directly("permutation", x, dim, descending, mask, groups)) is not None:
            return matrix
        if groups is not None:
            grouped = Groups(groups, x, dim, mask)
            require_room(as_exact_tensor(x)[None])
            return grouped.by_pair(partial(Sorter.permutation, self, descending=descending))
        lists = Lists(x, dim, mask)
        matrix = cast(self._matrix(lists, descending), lists.dtype)
        return matrix if len(lists.outer) == 1 else matrix.reshape(*lists.outer, lists.n, lists.n)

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
        """
        if groups is not None:
            k = whole("k", k, 0)
            return Groups(groups, x, dim, mask).by_item(
                lambda x, mask: Sorter.topk_weights(self, x, min(k, x.shape[1]), mask=mask)
            )
        lists = Lists(x, dim, mask)
        weights = self._evaluate("topk_weights", lists, k=whole("k", k, 0, lists.n))
        return lists.restore(cast(weights, lists.dtype))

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
        """
        if groups is not None:
            k = whole("k", k, 0)
            grouped = Groups(groups, x, dim, mask, least_width=k, items=torch.as_tensor(items))
            return grouped.by_group(
                lambda x, items, mask: Sorter.topk(self, x, k, items, mask=mask)
            )
        lists = Lists(x, dim, mask)
        payload, k = Payload(lists, items), whole("k", k, 0, lists.n)
        require_room(lists.rows, columns=k)
        return payload.placed(self._evaluate("columns", lists, descending=True, k=k))

    def quantile(
        self,
        x: Tensor,
        q: float | Tensor,
        dim: int = -1,
        *,
        mask: Tensor | None = None,
        groups: Tensor | None = None,
    ) -> Tensor:
        """``torch.quantile`` of the soft-sorted values, of shape (*q.shape, *other dims)."""
        if groups is not None:
            by_group = Groups(groups, x, dim, mask).by_group(
                lambda x, mask: Sorter.quantile(self, x, q, mask=mask).movedim(-1, 0)
            )
            return by_group.movedim(0, -1)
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
        groups: Tensor | None = None,
    ) -> Tensor:
        """``items`` of shape (*x.shape, *rest) in the order of ``x``: ``P^T items``."""
        if groups is not None:
            each = partial(Sorter.reorder, self, descending=descending)
            return Groups(groups, x, dim, mask, items=torch.as_tensor(items)).by_item(each)
        lists = Lists(x, dim, mask)
        return Payload(lists, items).placed(self._matrix(lists, descending))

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
        """
        if groups is not None:
            each = partial(Sorter.loss, self, ties=ties)
            return Groups(groups, scores, dim, mask, keys=keys).mean(each)
        lists = Lists(scores, dim, mask)
        loss = self._loss_of_lists(lists, lists.paired("keys", keys), tie_rule("ties", ties))
        return loss if lists.rows.dtype == lists.rank_type else loss.to(lists.rank_type)

    def _matrix(self, lists: Lists, descending: bool) -> Tensor:
        if not self.has_permutation:
            raise NotImplementedError(
                f"{type(self).__name__} has no permutation matrix, so it has no permutation() "
                "or reorder(). Use sort(), rank(), topk_weights() or topk(), or another sorter."
            )
        require_room(lists.rows)
        return self._evaluate("permutation", lists, descending)
