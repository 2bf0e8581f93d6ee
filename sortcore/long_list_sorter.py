"""What FastSort and LapSum share: each sorts once, and then does O(n) work."""

from torch import Tensor

from sortcore._runtime.execution import is_only_compiled
from sortcore.kernels import long_lists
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

    def _guarded(self, output: str, rows: Tensor, mask: Tensor | None, k: int) -> Tensor:
        is_usual = output == "rank" and mask is None and self._has_stock_hooks
        is_usual = is_usual and rows.numel() > rows.shape[0] and is_only_compiled(rows)
        if is_usual and not isinstance(self._list_call(output).setting, Tensor):
            return self._finite(output, rows, mask, k)  # The operator looks for NaN itself.
        return super()._guarded(output, rows, mask, k)

    def _by_cpu_kernel(self, output: str, x: Tensor, ids: Tensor | None) -> Tensor | None:
        if output == "permutation" or (ids is not None and output != "rank"):
            return None
        call = self._list_call(output)
        if isinstance(call.setting, Tensor) or (output == "sort" and call.kind == "kl"):
            return None
        return long_lists.directly(x, call, ids)
