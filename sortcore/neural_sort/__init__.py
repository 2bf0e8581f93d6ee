"""Sorting as one softmax over the items for each position."""

from typing import Any, ClassVar

from torch import Tensor

from sortcore._lists.long_lists import LongListKernel
from sortcore._lists.masked_matrices import softmax_of_items
from sortcore._runtime.checks import Check, sharpness
from sortcore.neural_sort.definition import logits, plain_loss
from sortcore.sorter import Sorter


class NeuralSort(Sorter):
    """The unimodal relaxation of a permutation matrix (Grover et al., 2019).

    ``P[:, j] = softmax_i(((2j - n - 1) x_i - sum_k |x_i - x_k|) / temperature)``, with ``j``
    from 1. Each position's weights sum to 1, but an item's need not: a rank may leave
    [1, n], and a top-k weight may pass 1. The gradient is the true one. ``loss`` is the
    cross-entropy of each position, and on a CPU needs no matrix.

    Args:
        temperature: The paper's tau. Scores much further apart than this are sorted almost
            exactly. Without it, the sorter adapts to each list, and a rank is the item's mean
            position.
        standardize: With a given temperature, give each list a spread of ``sqrt(8 / n)``.

    >>> NeuralSort(1.0).rank(torch.tensor([2.0, 1.0]))
    tensor([1.7311, 1.2689])
    """

    _checks: ClassVar[dict[str, Check]] = {"temperature": sharpness}
    _nominal_sharpness = 1.0
    _shortcuts = ("columns", "masked_columns", "masked_loss")

    def __init__(
        self,
        temperature: float | Tensor | None = None,
        *,
        standardize: bool = False,
        hard: bool = False,
    ) -> None:
        super().__init__(standardize=standardize, hard=hard)
        self.temperature = temperature

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._leading_columns(x, x.shape[1])

    def _leading_columns(self, x: Tensor, k: int, mask: Tensor | None = None) -> Tensor:
        return softmax_of_items(logits(x, mask, k) / self._sharpness("temperature"), mask)

    def _list_losses(
        self, scores: Tensor, keys: Tensor, ties: str, mask: Tensor | None = None
    ) -> Tensor:
        return NeuralSortLoss("loss", self._sharpness("temperature"), mask, 0, keys, ties)(scores)

    def _standard_spread(self, output: str, n: Any) -> Any:
        return (8 / n) ** 0.5

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return self._standard_spread("loss", n) / (1 + 6 / levels), levels**0.6

    def _adapted_spread(self, output: str, n: Any) -> Any:
        return 16 / (1 + n**0.5)  # The logits steepen as a list grows.


class NeuralSortLoss(LongListKernel):
    """Joins the definition of the loss to the CPU code."""

    cpu_module = "sortcore.neural_sort.cpu"

    def definition(self, x: Tensor) -> Tensor:
        assert self.keys is not None
        return plain_loss(x, self.keys, self.mask, self.sharpness, self.ties)

    def planes_kept(self) -> tuple[int, bool]:
        return 1, False
