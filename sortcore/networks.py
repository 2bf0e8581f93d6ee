"""The sorters that are networks of comparators."""

from typing import ClassVar

import torch
from torch import Tensor

from sortcore.arguments import Check, one_of, positive
from sortcore.execution import is_plain_cpu
from sortcore.kernels.network import fused_network
from sortcore.permutation_losses import soft_loss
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
        call = NetworkCall("permutation", 0, self.network, self.sigmoid, False, self.steepness)

        def definition(x: Tensor) -> Tensor:
            return soft_loss(fused_network(x, call), keys)

        if not (scores.requires_grad and torch.is_grad_enabled() and is_plain_cpu(scores)):
            return definition(scores)
        from sortcore.kernels.losses import network_loss  # Numba loads slowly

        return network_loss(scores, keys, call, definition)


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
    inputs. ``loss`` is the paper's soft term, which runs the soft network; ``hard_loss``
    is the other term.

    Args:
        steepness: The paper's beta. It shapes the gradient alone.
        sigmoid: ``logistic``, ``logistic_art``, ``reciprocal``, ``cauchy`` or ``optimal``.
        network: ``odd_even`` (n layers, stable) or ``bitonic`` (about log2(n)^2 / 2 layers).
    """

    _exact = True
