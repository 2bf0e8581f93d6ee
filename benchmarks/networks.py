"""Times the networks' ``permutation``, forward and backward, beside ``diffsort``.

python benchmarks/networks.py [--threads N] [--device cuda] [--cpu-time]
"""

import argparse
import statistics
from collections.abc import Iterator

import diffsort
import torch
from timing import Step, describe_machine, interleaved, peak_memory, print_table

from sortcore import DiffSort, ErrorFreeSort
from sortcore.sigmoids import SIGMOIDS
from sortcore.wiring import NETWORKS

BATCH = 100


def steps(n: int, sigmoid: str, network: str, device: str) -> dict[str, Step]:
    x = torch.randn(BATCH, n, device=device, requires_grad=True)
    grad = torch.randn(BATCH, n, n, device=device)
    distribution = {"logistic_art": "logistic_phi"}.get(sigmoid, sigmoid)
    peer = diffsort.DiffSortNet(network, n, device, steepness=10.0, distribution=distribution)
    soft = DiffSort(10.0, sigmoid=sigmoid, network=network)
    exact = ErrorFreeSort(10.0, sigmoid=sigmoid, network=network)
    if network == "odd_even" or n.bit_count() == 1:  # else the two bitonic networks differ
        torch.testing.assert_close(soft.permutation(x), peer(x)[1], rtol=0, atol=1e-2)
    return {
        "diffsort": lambda: torch.autograd.grad(peer(x)[1], x, grad),
        "DiffSort": lambda: torch.autograd.grad(soft.permutation(x), x, grad),
        "ErrorFreeSort": lambda: torch.autograd.grad(exact.permutation(x), x, grad),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--sigmoid", choices=SIGMOIDS, default="cauchy")
    parser.add_argument("--network", choices=NETWORKS, default="odd_even")
    parser.add_argument("--lengths", type=int, nargs="+", default=[5, 9, 15, 32, 128])
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    options = parser.parse_args()
    if options.cpu_time and (options.threads > 1 or options.device != "cpu"):
        parser.error("--cpu-time measures one thread on the CPU")
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)
    speedups: dict[str, list[float]] = {"DiffSort": [], "ErrorFreeSort": []}

    def rows() -> Iterator[list[object]]:
        for n in options.lengths:
            each = steps(n, options.sigmoid, options.network, options.device)
            seconds = interleaved(each, seconds=5, device=options.device, cpu_time=options.cpu_time)
            row: list[object] = [n, f"{seconds['diffsort'] * 1e3:,.1f}"]
            for name, ratios in speedups.items():
                ratios.append(seconds["diffsort"] / seconds[name])
                row.append(f"{seconds[name] * 1e3:.3g} ({ratios[-1]:.0f}×)")
            peaks = [peak_memory(step, device=options.device) for step in each.values()]
            yield [*row, f"{peaks[0] / 1e6:,.2f}", f"{max(peaks[1:]) / 1e6:,.2f}"]

    print(f"{describe_machine(options.device)}; {options.network}, {options.sigmoid}\n")
    times = ["diffsort, ms", "DiffSort, ms", "ErrorFreeSort, ms"]
    print_table(["n", *times, "diffsort, peak MB", "ours, peak MB"], rows())
    for name, ratios in speedups.items():
        print(f"\n{name}: {statistics.geometric_mean(ratios):.0f}× in geometric mean", end="")
    print()


if __name__ == "__main__":
    main()
