"""Sorting and ranking as projections onto a permutahedron."""

from typing import ClassVar

from torch import Tensor

from sortcore.arguments import Check, one_of, positive
from sortcore.isotonic import Projection
from sortcore.kernels.isotonic import project
from sortcore.sorter import Sorter


class FastSort(Sorter):
    """Soft sorting and ranking in O(n log n) time and O(n) memory (Blondel et al., 2020).

    ``rank`` is the point nearest to ``x / strength`` among all averages of permutations of
    (1, ..., n). ``sort`` is the point nearest to ``(1, ..., n) / strength`` among those of ``x``.
    Both keep the order of ``x``, and the gradient is the true one. There is no permutation
    matrix, and ``loss`` is the mean squared error of the ranks.

    Args:
        strength: The paper's epsilon. Ranks are exact, with no gradient, when neighbours are
            more than ``strength`` apart. Sorted values are exact when they are less than
            ``1 / strength`` apart.
        regularizer: What "nearest" means: ``l2``, or ``kl`` for the entropic projection.
            ``topk_weights`` always uses ``l2``, which keeps the weights in [0, 1].
    """

    _checks: ClassVar[dict[str, Check]] = {
        "strength": positive,
        "regularizer": one_of(("l2", "kl")),
    }

    def __init__(self, strength: float = 1.0, *, regularizer: str = "l2") -> None:
        super().__init__()
        self.strength = strength
        self.regularizer = regularizer

    def batch_sort(self, x: Tensor) -> Tensor:
        entropic = self.regularizer == "kl"
        projection = Projection(self.strength, entropic, sorts=True)
        if entropic:
            # The paper sorts descending, and only the L2 projection is symmetric.
            return -project(-x, projection).flip(-1)
        return project(x, projection)

    def batch_rank(self, x: Tensor) -> Tensor:
        return project(x, Projection(self.strength, self.regularizer == "kl", sorts=False))

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        return project(x, Projection(self.strength, entropic=False, sorts=False, k=k))
