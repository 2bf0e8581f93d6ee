"""Times FastSort.rank, forward and backward, beside torchsort and a bare torch.sort.

    python benchmarks/fast_sort.py [--threads N] [--device cuda] [--seconds S]

Without torchsort, its columns are left empty.
"""

import argparse
import importlib.util
import itertools
from collections.abc import Callable, Iterator
from functools import partial

import torch
from timing import Step, describe_machine, interleaved, peak_memory, print_table
from torch import Tensor

from sortcore import FastSort

BATCH = 128
LENGTHS = (100, 1_000, 5_000)
LONG_LIST = 1_000_000
# A CPU learns the branches of a small input that it sees again and again.
DISTINCT_INPUTS = 16


def training_step(rank: Callable[[Tensor], Tensor], inputs: Tensor, weights: Tensor) -> Step:
    leaves = itertools.cycle([x.detach().requires_grad_() for x in inputs])

    def step() -> None:
        x = next(leaves)
        torch.autograd.grad(rank(x), x, weights)

    return step


def measure(
    batch: int, n: int, regularizer: str, strength: float, device: str, seconds: float
) -> list[str]:
    inputs = torch.randn(DISTINCT_INPUTS, batch, n, device=device)
    weights = torch.randn_like(inputs[0])
    ranks = {"ours": FastSort(strength, regularizer=regularizer).rank}
    if importlib.util.find_spec("torchsort"):
        from torchsort import soft_rank

        ranks["peer"] = partial(
            soft_rank, regularization=regularizer, regularization_strength=strength
        )
        sample = inputs[0, :1].double()
        torch.testing.assert_close(ranks["ours"](sample), ranks["peer"](sample))

    steps = {name: training_step(rank, inputs, weights) for name, rank in ranks.items()}
    unsorted = itertools.cycle(inputs)
    everything = {**steps, "sort": lambda: torch.sort(next(unsorted))}
    times = interleaved(everything, seconds=seconds, device=device)
    megabytes = {name: peak_memory(step, device=device) / 1e6 for name, step in steps.items()}
    has_peer = "peer" in steps
    return [
        f"{batch} × {n:,}",
        regularizer,
        f"{strength:g}",
        f"{times['ours'] * 1e3:.2f}",
        f"{times['peer'] * 1e3:.2f}" if has_peer else "",
        f"{times['peer'] / times['ours']:.1f}×" if has_peer else "",
        f"{times['ours'] / times['sort']:.2f}×",
        f"{megabytes['ours']:.2f}",
        f"{megabytes['peer']:.2f}" if has_peer else "",
    ]


def cases() -> Iterator[tuple[int, int, str, float]]:
    shapes = [*((BATCH, n) for n in LENGTHS), (1, LONG_LIST)]
    # On normal scores, the default strength pools a whole list, which FastSort sees without
    # sorting. At 10 / n there is one large block and some small ones; at 2 / n, many small ones.
    yield from ((batch, n, "l2", 1.0) for batch, n in shapes)
    yield from ((batch, n, "l2", 10 / n) for batch, n in shapes)
    yield from ((batch, n, "l2", 2 / n) for batch, n in shapes)
    yield from ((batch, n, "kl", 1.0) for batch, n in shapes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=2.0, help="time spent on each row")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    torch.manual_seed(0)

    print(describe_machine(arguments.device))
    header = ["Lists", "Regulariser", "Strength", "ms", "torchsort ms", "Speed-up"]
    header += ["Time / torch.sort", "MB", "torchsort MB"]
    print_table(header, (measure(*case, arguments.device, arguments.seconds) for case in cases()))


if __name__ == "__main__":
    main()
