"""Sorting as entropic optimal transport from points on a line to an even grid.

The plan is the doubly stochastic matrix P[i, j] = exp(f_i + g_j - (y_i - t_j)² / ε).
Sinkhorn's sweeps alone need hundreds of iterations to find f and g at a useful ε. Here they start
from the potentials of ε = 0, which sorting gives, and each is followed by a Newton step. Three or
four iterations then reach rounding error, so the gradient can be that of the solution itself.
"""

from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._lists.matrix_losses import soft_loss
from sortcore._runtime.advice import warn_if_slow
from sortcore._runtime.bridge import vmap_as_one_batch
from sortcore._runtime.checks import Check, sharpness, whole
from sortcore._runtime.execution import is_jit_tracing
from sortcore._runtime.memory import require_room
from sortcore._runtime.precision import widened
from sortcore.sorter import Sorter

_TOLERANCE = 1e3  # in units of the float type's rounding error
_LEAST_VARIANCE = 1e-12
_NANOSECONDS_A_CUBE = 0.5  # of the length: five products and factorisations in float64
# The solver's logits, plan, links, Laplacian and its factor, in float64.
_WORKING_BYTES_PER_WEIGHT = 5 * 8


class SinkhornSort(Sorter):
    """Entropic optimal transport from the scores to an even grid (Cuturi et al., 2019).

    With an ``epsilon``, as in the paper, each list is given a mean of 0 and a deviation of 1, and
    is squashed into (0, 1) by the logistic function. Two items always become -1 and 1, so at n = 2
    ``P`` has no gradient.

    ``P`` is doubly stochastic. Its gradient is that of the converged plan, at a cost in
    time and memory that does not depend on the iterations.

    Args:
        epsilon: The weight of the entropy against the squared distance. The smaller, the
            sharper. The gradient is largest near ``1 / n**2``. Far below that, ``loss``
            no longer pulls on an item that is several places out. Without it, the sorter adapts.
        max_iterations: A bound on the iterations, each a Sinkhorn sweep and a Newton step,
            at O(n^3). Three or four reach rounding error. A CPU stops there; a GPU runs them
            all, so that the host need not wait. With fewer, the gradient is approximate.
        standardize: Measure each list in its spread, which resists outliers, and do not squash it.

    >>> SinkhornSort().permutation(torch.tensor([30.0, 10.0, 20.0])).argmax(dim=1)
    tensor([2, 0, 1])
    """

    _checks: ClassVar[dict[str, Check]] = {"epsilon": sharpness, "max_iterations": whole}
    _nominal_sharpness = 0.005
    # A distant stand-in would take up all the variance, and leave the other items tied.
    _infinity_distance = 2.0

    def __init__(
        self,
        epsilon: float | Tensor | None = None,
        *,
        max_iterations: int = 6,
        standardize: bool = False,
        hard: bool = False,
    ) -> None:
        super().__init__(standardize=standardize, hard=hard)
        self.epsilon = epsilon
        self.max_iterations = max_iterations

    def batch_permutation(self, x: Tensor) -> Tensor:
        return self._plan(x).to(x.dtype)

    def _list_losses(self, scores: Tensor, keys: Tensor, ties: str) -> Tensor:
        # In float32 a confident weight rounds to 1, where the cross-entropy's slope is 1e12.
        return soft_loss(self._plan(scores), keys, ties=ties, reduction="none").to(scores.dtype)

    def _adapted_spread(self, output: str, n: Any) -> Any:
        return 2 * n * n / (n * n + 100)  # The grid of a short list is coarse, and so is sharp.

    def _adapted_loss(self, n: Any, levels: Tensor) -> tuple[Any, Any]:
        spread = levels / (levels + 27)
        return spread, (1 + 25 * spread) / n

    def _plan(self, x: Tensor) -> Tensor:
        require_room(x, x.numel() * x.shape[1] * _WORKING_BYTES_PER_WEIGHT)
        warn_if_slow(self, x, _NANOSECONDS_A_CUBE * x.shape[0] * x.shape[1] ** 3)
        # Standard scores need no squashing. They take the logistic function's slope at 0.
        points = widened(x) / 4 if self._standardizes else _standardised(widened(x)).sigmoid()
        # The plan depends on points / ε alone. Dividing here gives ε a gradient, and lets a
        # compiler vary it. TorchScript can save an operator, but not a Python function.
        solve = _solve if is_jit_tracing() else _Transport.apply
        plan: Tensor = solve(points / self._sharpness("epsilon"), 1.0, self.max_iterations)
        return plan


def _standardised(x: Tensor) -> Tensor:
    # The result depends on neither this shift nor this scale. The shift makes a constant list
    # exactly 0, and the scale keeps the squares finite.
    halves = x / 2 - x.detach()[:, :1] / 2
    scale = halves.detach().abs().amax(-1, keepdim=True).clamp(min=0.5)
    centred = (halves - halves.mean(-1, keepdim=True)) / scale
    variance = centred.square().mean(-1, keepdim=True)
    return centred * torch.rsqrt(variance.clamp(min=_LEAST_VARIANCE))


class _Transport(torch.autograd.Function):
    """Keeps only the plan. The backward pass is plain torch, so it has derivatives too."""

    generate_vmap_rule = True

    @staticmethod
    def forward(points: Tensor, epsilon: float, max_iterations: int) -> Tensor:
        plan: Tensor = _solve(points, epsilon, max_iterations)
        return plan

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, float, int], output: Tensor) -> None:
        ctx.epsilon = inputs[1]
        ctx.save_for_backward(output)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        (plan,) = ctx.saved_tensors
        # Moving y_i tilts row i towards 2 t / ε. Renormalising the row centres that tilt,
        # and the columns' potentials then move to keep each column's sum at 1.
        grid = torch.linspace(0, 1, plan.shape[-1], dtype=plan.dtype, device=plan.device)
        tilt = plan * (grid - (plan * grid).sum(-1, keepdim=True))
        centred = grad - (plan * grad).sum(-1, keepdim=True)
        potentials = _column_shift(plan, (plan * centred).sum(-2, keepdim=True))
        return (tilt * (centred - potentials)).sum(-1) * (2 / ctx.epsilon), None, None


# A custom operator, because neither vmap nor the compiler can follow a loop that stops early.
@torch.library.custom_op("sortcore::transport_plan", mutates_args=())
def _solve(points: Tensor, epsilon: float, max_iterations: int) -> Tensor:
    tolerance = _TOLERANCE * torch.finfo(points.dtype).eps
    logits = _sharp_logits(points, epsilon)
    plan = logits.softmax(-1)
    for _ in range(max_iterations):
        columns = plan.sum(-2, keepdim=True)
        # A list that has converged is left alone, so that no list depends on the others.
        unfinished = (columns - 1).abs().amax(-1, keepdim=True) > tolerance
        # Looking at a GPU's result would make the host wait, so a GPU runs every iteration.
        if points.is_cpu and not unfinished.any():
            break
        logits -= columns.log() * unfinished
        # The same as a new softmax, for less.
        plan /= columns
        plan /= plan.sum(-1, keepdim=True)
        logits += _column_shift(plan, 1 - plan.sum(-2, keepdim=True)) * unfinished
        plan = logits.softmax(-1)
    return plan


# An exported program calls the operator without the function around it.
_solve.register_autograd(_Transport.backward, setup_context=_Transport.setup_context)


@_solve.register_fake
def _(points: Tensor, epsilon: float, max_iterations: int) -> Tensor:
    return points.new_empty(*points.shape, points.shape[-1])


vmap_as_one_batch(_solve)


def _sharp_logits(points: Tensor, epsilon: float) -> Tensor:
    """Logits under which the midpoint of two neighbours is torn between their two positions."""
    ascending = points.sort().values
    midpoints = (ascending[..., 1:] + ascending[..., :-1]) / 2
    steps = points.unsqueeze(-1) - midpoints.unsqueeze(-2)
    logits = pad(steps.cumsum(-1), (1, 0))
    grid_step = 1 / max(points.shape[-1] - 1, 1)
    # With each row's peak at 0, later corrections are not lost to rounding when ε is tiny.
    return (logits - logits.amax(-1, keepdim=True)) * (2 * grid_step) / epsilon


def _column_shift(plan: Tensor, change: Tensor) -> Tensor:
    """The shift of the columns' logits that changes their sums by `change`, to first order.

    Args:
        plan: Rows that sum to 1, (..., n, n).
        change: (..., 1, n), summing to 0.
    """
    # The Jacobian is the Laplacian of the graph in which columns are linked by the rows that they
    # share. It is singular, the more so the sharper the plan, but only in directions that move
    # no weight: a ridge at rounding level settles those.
    links = plan.mT @ plan
    ridge = _TOLERANCE * torch.finfo(plan.dtype).eps
    laplacian = torch.diag_embed(links.sum(-1) + ridge) - links
    factor = torch.linalg.cholesky_ex(laplacian).L
    halfway = torch.linalg.solve_triangular(factor, change.mT, upper=False)
    shift: Tensor = torch.linalg.solve_triangular(factor.mT, halfway, upper=True)
    return shift.mT
