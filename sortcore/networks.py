"""The sorters that are networks of comparators."""

from collections.abc import Callable
from typing import ClassVar

import torch
from torch import Tensor

from sortcore.arguments import Check, one_of, positive
from sortcore.execution import is_plain_cpu
from sortcore.kernels.network import fused_network
from sortcore.lists import working_type
from sortcore.non_finite import known_finite
from sortcore.permutation_losses import hard_loss, soft_loss
from sortcore.plain_network import NetworkCall
from sortcore.sigmoids import SIGMOIDS
from sortcore.sorter import Sorter
from sortcore.wiring import NETWORKS


class _SwapNetwork(Sorter):
    _exact: ClassVar[bool]
    _checks: ClassVar[dict[str, Check]] = {
        "steepness": positive,
        "sigmoid": one_of(SIGMOIDS),
        "network": one_of(NETWORKS),
    }

    def __init__(
        self, steepness: float = 10.0, *, sigmoid: str = "optimal", network: str = "odd_even"
    ) -> None:
        super().__init__()
        self.steepness = steepness
        self.sigmoid = sigmoid
        self.network = network

    def _through(self, x: Tensor, output: str, exact: bool, k: int = 0) -> Tensor:
        call = NetworkCall(output, k, self.network, self.sigmoid, exact, self.steepness)
        return fused_network(x, call)

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._through(x, "permutation", self._exact)

    def batch_sort(self, x: Tensor) -> Tensor:
        return self._through(x, "sort", self._exact)

    def batch_rank(self, x: Tensor) -> Tensor:
        return self._through(x, "rank", self._exact)

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        return self._through(x, "topk_weights", self._exact, k)

    def batch_loss(self, scores: Tensor, keys: Tensor) -> Tensor:
        def definition(x: Tensor) -> Tensor:
            return soft_loss(self._through(x, "permutation", exact=False), keys)

        return self._fused_loss(scores, keys, definition) if _trains(scores) else definition(scores)

    def _fused_loss(
        self,
        scores: Tensor,
        keys: Tensor,
        definition: Callable[[Tensor], Tensor],
        hard: tuple[Tensor, float] | None = None,
    ) -> Tensor:
        from sortcore.kernels.losses import network_loss  # Numba loads slowly

        call = NetworkCall("permutation", 0, self.network, self.sigmoid, False, self.steepness)
        return network_loss(scores, keys, call, definition, hard)


def _trains(scores: Tensor) -> bool:
    return scores.requires_grad and torch.is_grad_enabled() and is_plain_cpu(scores)


class DiffSort(_SwapNetwork):
    """A sorting network of soft comparators (Petersen et al., 2021, 2022).

    Where an exact comparator gives ``min(a, b)``, this one gives ``w * a + (1 - w) * b``
    with ``w = sigmoid(steepness * (b - a))``. ``P`` is doubly stochastic, and the gradient
    is the true one.

    Args:
        steepness: The papers' beta. Scores much further apart than ``1 / steepness`` are
            sorted almost exactly.
        sigmoid: ``logistic``, ``logistic_art``, ``reciprocal``, ``cauchy`` or ``optimal``.
        network: ``odd_even`` (n layers) or ``bitonic`` (about log2(n)^2 / 2 layers).
    """

    _exact = False


class ErrorFreeSort(_SwapNetwork):
    """A sorting network of error-free comparators (Kim et al., 2024).

    The results are exact: ``sort`` equals ``torch.sort``, and ``P`` is a permutation
    matrix. The gradient is that of ``DiffSort``'s comparators, each taken at its exact
    inputs. ``loss`` is the paper's soft term, which runs the soft network; ``objective``
    adds the hard one.

    Args:
        steepness: The paper's beta. It shapes the gradient alone.
        sigmoid: ``logistic``, ``logistic_art``, ``reciprocal``, ``cauchy`` or ``optimal``.
        network: ``odd_even`` (n layers, stable) or ``bitonic`` (about log2(n)^2 / 2 layers).
    """

    _exact = True

    def objective(
        self, scores: Tensor, keys: Tensor, items: Tensor, *, hard_weight: float = 0.1
    ) -> Tensor:
        """The paper's whole loss: ``loss`` plus ``hard_weight`` times ``hard_loss``.

        Args:
            scores, keys: Shape (..., n). The keys' stable ascending order is the true one.
            items: What was scored, of shape (..., n, *rest).
        """

        def definition(x: Tensor) -> Tensor:
            return self.loss(x, keys) + hard_weight * hard_loss(self.permutation(x), keys, items)

        # A subclass may have changed either term, and a weight that is a tensor may be learned.
        is_stock = type(self) is ErrorFreeSort and isinstance(hard_weight, int | float)
        if is_stock and _is_usual_batch(scores, keys, items):
            return self._fused_loss(scores, keys, definition, (items, hard_weight))
        return definition(scores)


def _is_usual_batch(scores: Tensor, keys: Tensor, items: Tensor) -> bool:
    return (
        all(type(x) is Tensor and x.is_cpu for x in (scores, keys, items))
        and _trains(scores)
        and scores.shape == keys.shape == items.shape[:2]
        and scores.ndim == 2
        and scores.shape[1] > 1
        and items.numel() > 0
        and not items.requires_grad
        and items.dtype == scores.dtype == working_type(scores.dtype)
        and known_finite(scores)
        and not (keys.is_floating_point() and keys.isnan().any())
    )
