"""The sorters that are networks of comparators."""

from typing import Any, ClassVar

from torch import Tensor
from torch.compiler import is_dynamo_compiling

from sortcore._lists.matrix_losses import hard_loss, soft_loss
from sortcore._lists.non_finite import known_finite
from sortcore._lists.ties import rank_errors, shared_by_ties
from sortcore._runtime.advice import warn_if_slow
from sortcore._runtime.bridge import frozen
from sortcore._runtime.checks import Check, one_of, sharpness, tie_rule
from sortcore._runtime.execution import is_plain_cpu
from sortcore._runtime.precision import WORKING_TYPES
from sortcore.networks.definition import NetworkCall
from sortcore.networks.kernels import LossKernel, NetworkKernel
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import NETWORKS
from sortcore.sorter import Sorter

# Up to this length no call is checked for being too slow.
_SHORT = 128
_CHECKS = {"steepness": sharpness, "sigmoid": one_of(SIGMOIDS), "network": one_of(NETWORKS)}


class _SwapNetwork(Sorter):
    _nominal_sharpness = 10.0
    _shortcuts = ("columns", "objective")

    def __init__(
        self,
        steepness: float | Tensor | None = None,
        *,
        sigmoid: str = "optimal",
        network: str = "odd_even",
        standardize: bool = False,
        hard: bool = False,
    ) -> None:
        super().__init__(standardize=standardize, hard=hard)
        self.steepness = steepness
        self.sigmoid = sigmoid
        self.network = network

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._run_network(x, "permutation")

    def batch_sort(self, x: Tensor) -> Tensor:
        return self._run_network(x, "sort")

    def batch_rank(self, x: Tensor) -> Tensor:
        ranks = self._run_network(x, "rank")
        # Even a soft network lets the order given decide between equal scores.
        is_soft = self._adapts and not self._gives_exact_results
        return shared_by_ties(ranks, x, None) if is_soft else ranks

    def batch_topk_weights(self, x: Tensor, k: int) -> Tensor:
        return self._run_network(x, "topk_weights", k)

    def batch_loss(self, scores: Tensor, keys: Tensor, ties: str = "stable") -> Tensor:
        if self._adapts:
            return self._list_losses(scores, keys, ties).mean()
        scores, call, _ = self._prepared(scores, "loss")

        def definition(x: Tensor) -> Tensor:
            return soft_loss(NetworkKernel(call)(x), keys, ties=ties)

        return LossKernel(call, keys, ties, definition)(scores)

    def _list_losses(self, scores: Tensor, keys: Tensor, ties: str) -> Tensor:
        soft = self._run_network(scores, "loss")
        if self._adapts:  # On long lists no steepness makes the matrix's loss train well.
            return rank_errors(soft, keys, None, ties).square().mean(1)
        return soft_loss(soft, keys, ties=ties, reduction="none")

    def _leading_columns(self, x: Tensor, k: int) -> Tensor:
        # A column costs a sweep through the network, and the matrix about n / 8 sweeps.
        if 8 * k < x.shape[1]:
            return self._columns_from_topk_weights(x, k)
        return super()._leading_columns(x, k)

    def _standard_spread(self, output: str, n: Any) -> Any:
        return n / 64 if output == "loss" else n / 16

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        return 0.5 + n / 16, n * n / 6

    def _adapted_spread(self, output: str, n: Any) -> Any:
        # The more layers, and the heavier the sigmoid's tails, the sharper each must be.
        return (2 + n / 8) * {"reciprocal": 8, "cauchy": 4}.get(self.sigmoid, 1)

    def _run_network(self, x: Tensor, output: str, k: int = 0) -> Tensor:
        x, call, factor = self._prepared(x, output, k)
        result = NetworkKernel(call)(x)
        return result / factor if factor is not None and output == "sort" else result

    def _prepared(
        self, x: Tensor, output: str, k: int = 0
    ) -> tuple[Tensor, NetworkCall, Tensor | None]:
        """The scores and the call for a kernel, and the factor by which the scores were scaled."""
        steepness, factor = self._sharpness("steepness"), None
        if isinstance(steepness, Tensor):
            steepness, factor = frozen(steepness, x)
            # That sigmoid takes the gap to the power of 3/4.
            factor = factor ** (4 / 3) if self.sigmoid == "logistic_art" else factor
            x = x * factor
        # The loss is that of the soft network, even where the results are exact.
        wanted = output if output != "loss" else "rank" if self._adapts else "permutation"
        exact = self._gives_exact_results and output != "loss"
        call = NetworkCall(wanted, k, self.network, self.sigmoid, exact, steepness)
        # While PyTorch traces, the length may be a symbol that a comparison would pin down.
        if not is_dynamo_compiling() and type(n := x.shape[1]) is int and n > _SHORT:
            self._warn_if_slow(x, wanted)
        return x, call, factor

    def _warn_if_slow(self, x: Tensor, output: str) -> None:
        batch, n = x.shape
        depth = n if self.network == "odd_even" else int(n).bit_length() ** 2 / 2
        # Rough costs of a comparator, forward and backward. A vector holds 16 lists, or rows of P.
        if output == "permutation":
            warn_if_slow(self, x, 6 * depth * n / 2 * batch * n / 16)
        else:
            warn_if_slow(self, x, 60 * depth * n / 2 * -(-batch // 16))


class DiffSort(_SwapNetwork):
    """A sorting network of soft comparators (Petersen et al., 2021, 2022).

    Where an exact comparator gives ``min(a, b)``, this one gives ``w * a + (1 - w) * b``
    with ``w = sigmoid(steepness * (b - a))``. ``P`` is doubly stochastic, and the gradient
    is the true one.

    Args:
        steepness: The papers' beta. Scores much further apart than ``1 / steepness`` are
            sorted almost exactly. Without it, the sorter adapts to each list.
        sigmoid: ``logistic``, ``logistic_art``, ``reciprocal``, ``cauchy`` or ``optimal``.
        network: ``odd_even`` (n layers) or ``bitonic`` (about log2(n)^2 / 2 layers).
        standardize: With a given steepness, give each list a spread of ``n / 16``, or ``n / 64``
            in ``loss``.

    >>> DiffSort(1.0).sort(torch.tensor([2.0, 1.0]))
    tensor([1.0625, 1.9375])
    """

    _checks: ClassVar[dict[str, Check]] = _CHECKS


class ErrorFreeSort(_SwapNetwork):
    """A sorting network of error-free comparators (Kim et al., 2024).

    The results are exact: ``sort`` equals ``torch.sort``, and ``P`` is a permutation
    matrix. The gradient is that of ``DiffSort``'s comparators, each taken at its exact
    inputs. ``loss`` is the paper's soft term, which runs the soft network; ``objective``
    adds the hard one.

    Args:
        steepness: The paper's beta. It shapes the gradient alone. Without it, the sorter adapts.
        sigmoid: ``logistic``, ``logistic_art``, ``reciprocal``, ``cauchy`` or ``optimal``.
        network: ``odd_even`` (n layers, stable) or ``bitonic`` (about log2(n)^2 / 2 layers).
        standardize: As for ``DiffSort``. The results stay exact.

    >>> ErrorFreeSort().sort(torch.tensor([2.0, 1.0], requires_grad=True)).tolist()
    [1.0, 2.0]
    """

    _checks: ClassVar[dict[str, Check]] = _CHECKS
    _gives_exact_results = True

    def objective(
        self,
        scores: Tensor,
        keys: Tensor,
        items: Tensor,
        *,
        hard_weight: float = 0.1,
        ties: str = "any",
        reduction: str = "mean",
    ) -> Tensor:
        """The paper's whole loss: ``loss`` plus ``hard_weight`` times ``hard_loss``.

        Args:
            scores, keys: Shape (..., n). The keys' ascending order is the true one.
            items: What was scored, of shape (..., n, *rest).
            ties, reduction: As for ``loss``. The paper's rule for ties is ``stable``.

        >>> scores, keys = torch.tensor([0.0, 1.0]), torch.tensor([3, 7])
        >>> ErrorFreeSort(10.0).objective(scores, keys, items=torch.ones(2, 5))
        tensor(0.0063)
        """
        options: dict[str, Any] = {"ties": tie_rule("ties", ties)}
        if reduction != "mean":  # A subclass's own loss need not take it.
            options["reduction"] = reduction

        def definition(x: Tensor) -> Tensor:
            soft = self.loss(x, keys, **options)
            return soft + hard_weight * hard_loss(self.permutation(x), keys, items, **options)

        # A steepness or a weight that is a tensor may be learned.
        is_fixed = isinstance(self.steepness, float) and isinstance(hard_weight, int | float)
        is_plain = is_fixed and reduction == "mean" and not self._standardizes
        is_inherited = (type(self).loss, type(self).permutation) == (
            Sorter.loss,
            Sorter.permutation,
        )
        has_kernel = "objective" in self._shortcuts and is_inherited and is_plain
        if not (has_kernel and _is_usual_batch(scores, keys, items)):
            return definition(scores)
        call = self._prepared(scores, "loss")[1]
        return LossKernel(call, keys, ties, definition, (items, hard_weight))(scores)


def _is_usual_batch(scores: Tensor, keys: Tensor, items: Tensor) -> bool:
    return (
        all(type(x) is Tensor and x.is_cpu for x in (scores, keys, items))
        and is_plain_cpu(scores)
        and scores.shape == keys.shape == items.shape[:2]
        and scores.ndim == 2
        and scores.shape[1] > 1
        and items.numel() > 0
        and not items.requires_grad
        and items.dtype == scores.dtype in WORKING_TYPES
        and known_finite(scores)
        and not (keys.is_floating_point() and keys.isnan().any())
    )
