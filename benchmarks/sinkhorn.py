"""Times SinkhornSort.permutation, forward and backward, beside backpropagation through the loop.

    python -m benchmarks.sinkhorn [--threads N] [--device cuda] [--seconds S]

The two solve one problem, but stop at different distances from its answer, so each row gives
the largest error of a row's or column's sum.
"""

import argparse
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from benchmarks.timing import describe_machine, interleaved, peak_memory, print_table
from sortcore import SinkhornSort

SHAPE = (100, 32)
EPSILON = 0.005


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=8.0)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)

    x = torch.randn(SHAPE, device=arguments.device, requires_grad=True)
    weights = torch.randn(*SHAPE, SHAPE[1], device=arguments.device)
    default = SinkhornSort(EPSILON)
    solvers: dict[str, Callable[[Tensor], Tensor]] = {
        f"SinkhornSort, at most {sorter.max_iterations}": sorter.permutation
        for sorter in (
            default,
            SinkhornSort(EPSILON, max_iterations=1),
            SinkhornSort(EPSILON, max_iterations=200),
        )
    }
    solvers |= {
        f"plain loop, {count}": partial(plain_loop, iterations=count) for count in (20, 50, 200)
    }

    def step(solver: Callable[[Tensor], Tensor]) -> None:
        torch.autograd.grad(solver(x), x, weights)

    steps = {name: partial(step, solver) for name, solver in solvers.items()}
    times = interleaved(steps, seconds=arguments.seconds, device=arguments.device)
    baseline = next(iter(times.values()))
    print(describe_machine(arguments.device))
    print_table(
        ["Solver, iterations", "ms", "Time / first row", "MB", "Error"],
        (
            [
                name,
                f"{times[name] * 1e3:.1f}",
                f"{times[name] / baseline:.1f}×",
                f"{peak_memory(steps[name], device=arguments.device) / 1e6:.1f}",
                f"{largest_error(solver(x)):.0e}",
            ]
            for name, solver in solvers.items()
        ),
    )


if __name__ == "__main__":
    main()
