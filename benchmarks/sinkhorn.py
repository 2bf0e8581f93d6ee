"""Times SinkhornSort.permutation, forward and backward, beside backpropagation through the loop.

    python benchmarks/sinkhorn.py [--threads N] [--device cuda] [--seconds S]

The two solve one problem, but stop at different distances from its answer, so each row gives
the largest error of a row's or column's sum.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from timing import describe_machine, print_table
from torch import Tensor

from sortcore import SinkhornSort
from sortsweep.checkup.timing import interleaved
from sortsweep.experiments.measuring import peak_bytes

SHAPE = (100, 32)
EPSILON = 0.005
ITERATIONS = (20, 50, 100, 200)


def plain_loop(x: Tensor, iterations: int) -> Tensor:
    """Sinkhorn's algorithm in the log domain, as it is usually written."""
    points = torch.sigmoid((x - x.mean(-1, keepdim=True)) / x.std(-1, correction=0, keepdim=True))
    grid = torch.linspace(0, 1, x.shape[-1], device=x.device)
    logits = -((points[..., None] - grid) ** 2) / EPSILON
    rows = torch.zeros_like(points[..., None])
    for _ in range(iterations):
        columns = -(logits + rows).logsumexp(-2, keepdim=True)
        rows = -(logits + columns).logsumexp(-1, keepdim=True)
    return (logits + rows + columns).exp()


def largest_error(plan: Tensor) -> float:
    return (torch.cat([plan.sum(-1), plan.sum(-2)]) - 1).abs().max().item()


def measure(iterations: int, device: str, seconds: float) -> list[str]:
    x = torch.randn(SHAPE, generator=torch.Generator().manual_seed(0)).to(device).requires_grad_()
    weights = torch.randn(*SHAPE, SHAPE[1], device=device)
    # A GPU runs every iteration that it is allowed, so a user leaves the bound alone there.
    bound = {"max_iterations": iterations} if device == "cpu" else {}
    solvers: dict[str, Callable[[Tensor], Tensor]] = {
        "ours": SinkhornSort(EPSILON, **bound).permutation,
        "loop": partial(plain_loop, iterations=iterations),
    }

    def step(solver: Callable[[Tensor], Tensor]) -> None:
        torch.autograd.grad(solver(x), x, weights)

    steps = {name: partial(step, solver) for name, solver in solvers.items()}
    times = interleaved(steps, seconds=seconds, device=device)
    return [
        str(iterations),
        *(f"{time * 1e3:.1f}" for time in times.values()),
        f"{times['loop'] / times['ours']:.1f}×",
        *(f"{peak_bytes(own, device) / 1e6:.1f}" for own in steps.values()),
        *(f"{largest_error(solver(x)):.0e}" for solver in solvers.values()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=3.0, help="time spent on each row")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)

    print(describe_machine(arguments.device))
    header = ["Iterations", "ms", "Loop ms", "Speed-up", "MB", "Loop MB", "Error", "Loop error"]
    print_table(header, (measure(n, arguments.device, arguments.seconds) for n in ITERATIONS))


if __name__ == "__main__":
    main()
