"""What FastSort and LapSum share: each sorts once, and then does O(n) work."""

from torch import Tensor

from sortcore.groups import checked_ids
from sortcore.kernels import long_lists
from sortcore.lists import working_type
from sortcore.non_finite import known_finite
from sortcore.plain_long_lists import ListCall
from sortcore.sorter import Sorter


class LongListSorter(Sorter):
    """A sorter that takes lists of different lengths in one call."""

    def _list_call(self, output: str, k: int = 0) -> ListCall:
        raise NotImplementedError

    def batch_sort(self, x: Tensor) -> Tensor:
        return long_lists.evaluate(x, None, self._list_call("sort"))

    def batch_rank(self, x: Tensor) -> Tensor:
        return long_lists.evaluate(x, None, self._list_call("rank"))

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        return long_lists.evaluate(x, None, self._list_call("topk_weights", k))

    def _takes_padding(self, output: str) -> bool:
        return self._has_stock_hooks and output not in ("permutation", "columns")

    def _with_padding(self, output: str, x: Tensor, mask: Tensor, k: int) -> Tensor:
        return long_lists.evaluate(x, mask, self._list_call(output, k))

    def _rank_of_groups(
        self, x: Tensor, dim: int, descending: bool, groups: Tensor
    ) -> Tensor | None:
        is_usual = isinstance(x, Tensor) and x.dtype == working_type(x.dtype) and known_finite(x)
        if not is_usual or self._standardizes or not self._has_stock_hooks:
            return None
        ids = checked_ids(groups, x, dim)
        return long_lists.rank_of_groups(-x if descending else x, ids, self._list_call("rank"))
