"""Times the networks' ``permutation``, forward and backward, beside ``diffsort``.

python benchmarks/networks.py [--threads N] [--device cuda] [--cpu-time]
"""

import statistics
from collections.abc import Iterator

from timing import Stopwatch, describe_machine, print_table, sorter_options

from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import NETWORKS
from sortsweep.checkup.sorters import HAS_DIFFSORT, network_steps
from sortsweep.experiments.measuring import peak_bytes

OURS = ("DiffSort", "ErrorFreeSort")


def main() -> None:
    parser = sorter_options(__doc__, seconds=3)
    parser.add_argument("--sigmoid", choices=SIGMOIDS, default="cauchy")
    parser.add_argument("--network", choices=NETWORKS, default="odd_even")
    parser.add_argument("--lengths", type=int, nargs="+", default=[5, 9, 15, 32, 128])
    options = parser.parse_args()
    if not HAS_DIFFSORT:
        parser.error("the peer is missing: pip install diffsort")
    stopwatch, speedups = Stopwatch(options), []

    def rows() -> Iterator[list[object]]:
        for n in options.lengths:
            each = network_steps(n, options.sigmoid, options.network, options.device)
            burst, single = stopwatch(each)
            speedups.append(
                [way["diffsort"] / way[name] for way in (burst, single) for name in OURS]
            )
            peaks = [peak_bytes(step, options.device) / 1e6 for step in each.values()]
            times = f"{burst['diffsort'] * 1e3:,.1f}", f"{burst['DiffSort'] * 1e3:.3g}"
            ratios = (f"{ratio:.0f}×" for ratio in speedups[-1])
            yield [n, *times, *ratios, f"{peaks[0]:,.2f}", f"{max(peaks[1:]):,.2f}"]
        means = (statistics.geometric_mean(column) for column in zip(*speedups, strict=True))
        yield ["Geometric mean", "", "", *(f"{mean:.0f}×" for mean in means), "", ""]

    print(f"{describe_machine(options.device)}; {options.network}, {options.sigmoid}\n")
    ratios = [f"{name}, {way}" for way in ("burst", "single") for name in OURS]
    print_table(["n", "diffsort ms", "DiffSort ms", *ratios, "diffsort MB", "Our MB"], rows())


if __name__ == "__main__":
    main()
