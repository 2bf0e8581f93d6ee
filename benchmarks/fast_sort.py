"""Times FastSort.rank, forward and backward, beside torchsort and a bare torch.sort.

    python benchmarks/fast_sort.py [--threads N] [--device cuda] [--cpu-time]

Without torchsort, its columns are left empty.
"""

import importlib.util
import itertools
from collections.abc import Iterator
from functools import partial

import torch
from timing import Stopwatch, describe_machine, print_table, sorter_options

from sortcore import FastSort
from sortsweep.checkup.timing import training_step
from sortsweep.experiments.measuring import peak_bytes

BATCH = 128
DISTINCT_INPUTS = 8


def measure(
    n: int, regularizer: str, strength: float, device: str, stopwatch: Stopwatch
) -> list[str]:
    inputs = list(torch.randn(DISTINCT_INPUTS, BATCH, n, device=device))
    ranks = {"ours": FastSort(strength, regularizer=regularizer).rank}
    if has_peer := importlib.util.find_spec("torchsort"):
        from torchsort import soft_rank

        ranks["peer"] = partial(
            soft_rank, regularization=regularizer, regularization_strength=strength
        )
        sample = inputs[0][:1].double()
        torch.testing.assert_close(ranks["ours"](sample), ranks["peer"](sample))

    steps = {name: training_step(rank, inputs) for name, rank in ranks.items()}
    unsorted = itertools.cycle(inputs)
    burst, single = stopwatch({**steps, "sort": lambda: torch.sort(next(unsorted))})
    megabytes = {name: peak_bytes(step, device) / 1e6 for name, step in steps.items()}
    return [
        f"{n:,}",
        regularizer,
        f"{strength:g}",
        f"{burst['ours'] * 1e3:.2f}",
        *(f"{way['peer'] / way['ours']:.1f}×" if has_peer else "" for way in (burst, single)),
        f"{burst['ours'] / burst['sort']:.2f}",
        f"{megabytes['ours']:.2f}",
        f"{megabytes['peer']:.2f}" if has_peer else "",
    ]


def cases(lengths: list[int]) -> Iterator[tuple[int, str, float]]:
    # On normal scores, the default strength pools a whole list, which FastSort sees without
    # sorting. At 10 / n there is one large block and some small ones; at 2 / n, many small ones.
    yield from ((n, "l2", 1.0) for n in lengths)
    yield from ((n, "l2", 10 / n) for n in lengths)
    yield from ((n, "l2", 2 / n) for n in lengths)
    yield from ((n, "kl", 1.0) for n in lengths)


def main() -> None:
    parser = sorter_options(__doc__, seconds=1.5)
    parser.add_argument("--lengths", type=int, nargs="+", default=[100, 5_000])
    options = parser.parse_args()
    stopwatch = Stopwatch(options)

    print(f"{describe_machine(options.device)}; batch {BATCH}\n")
    header = ["n", "Regulariser", "Strength", "ms", "Speed-up, burst", "Speed-up, single"]
    header += ["Time / `torch.sort`", "MB", "torchsort MB"]
    rows = (measure(*case, options.device, stopwatch) for case in cases(options.lengths))
    print_table(header, rows)


if __name__ == "__main__":
    main()
