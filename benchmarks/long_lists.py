"""Times LapSum and FastSort on one long list, on lists of many lengths, and when compiled.

    python benchmarks/long_lists.py [--parts long ragged compiled] [--threads N] [--cpu-time]

Each time is that of a forward and a backward pass, except that torch.sort runs forward only.
"""

from collections.abc import Iterator
from functools import partial

import torch
from timing import Stopwatch, describe_machine, print_table, sorter_options

from sortcore import FastSort, LapSum
from sortsweep.checkup.timing import training_step
from sortsweep.experiments.measuring import peak_bytes

LISTS, SHORTEST, LONGEST = 106, 35, 320
WAYS = ("burst", "single")


def long(stopwatch: Stopwatch, device: str) -> Iterator[list[str]]:
    yield ["Call", "n", "ms", *(f"Time / `torch.sort`, {way}" for way in WAYS), "Bytes an item"]
    for n in (100_000, 1_000_000):
        x, keys = torch.randn(2, n, device=device)
        steps = {
            "`LapSum(0.1).rank`": training_step(LapSum(0.1).rank, [x]),
            "`LapSum().rank`": training_step(LapSum().rank, [x]),
            "`LapSum().loss`": training_step(partial(LapSum().loss, keys=keys), [x]),
            "`LapSum().sort`": training_step(LapSum().sort, [x]),
            "`FastSort(2 / n).rank`": training_step(FastSort(2 / n).rank, [x]),
        }
        ways = stopwatch({**steps, "sort": x.sort})
        for name, step in steps.items():
            ratios = (f"{way[name] / way['sort']:.2f}" for way in ways)
            memory = peak_bytes(step, device) / n
            yield [name, f"{n:,}", f"{ways[0][name] * 1e3:.1f}", *ratios, f"{memory:.0f}"]


def ragged(stopwatch: Stopwatch, device: str) -> Iterator[list[str]]:
    layouts = ("mask", "groups")
    yield ["Sorter", "Dense ms", *(f"`{each}` / dense, {way}" for each in layouts for way in WAYS)]
    lengths = torch.linspace(SHORTEST, LONGEST, LISTS).round()[torch.randperm(LISTS)]
    mask = (torch.arange(LONGEST) < lengths[:, None]).to(device)
    ids = mask.nonzero()[:, 0][torch.randperm(int(mask.sum()))]
    dense, flat = (list(torch.randn(8, *each.shape, device=device)) for each in (mask, ids))
    for name, sorter in {
        "FastSort(1.0)": FastSort(1.0),
        "FastSort(0.02)": FastSort(0.02),
        "LapSum()": LapSum(),
    }.items():
        ways = stopwatch(
            {
                "dense": training_step(sorter.rank, dense),
                "mask": training_step(partial(sorter.rank, mask=mask), dense),
                "groups": training_step(partial(sorter.rank, groups=ids), flat),
            }
        )
        ratios = (f"{way[each] / way['dense']:.2f}" for each in layouts for way in ways)
        yield [f"`{name}`", f"{ways[0]['dense'] * 1e3:.2f}", *ratios]


def compiled(stopwatch: Stopwatch, device: str) -> Iterator[list[str]]:
    yield ["Lists", "Eager ms", "Compiled ms", *(f"Compiled / eager, {way}" for way in WAYS)]
    for n in (100, 1_000, 5_000):
        rank, inputs = FastSort(2 / n).rank, list(torch.randn(8, 128, n, device=device))
        torch.compiler.reset()
        calls = {"eager": rank, "compiled": torch.compile(rank, fullgraph=True)}
        ways = stopwatch({name: training_step(call, inputs) for name, call in calls.items()})
        times = (f"{seconds * 1e3:.2f}" for seconds in ways[0].values())
        yield [f"128 × {n:,}", *times, *(f"{way['compiled'] / way['eager']:.2f}" for way in ways)]


PARTS = {"long": long, "ragged": ragged, "compiled": compiled}


def main() -> None:
    parser = sorter_options(__doc__, seconds=2)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    options = parser.parse_args()
    stopwatch = Stopwatch(options)
    print(describe_machine(options.device))
    for name in options.parts:
        print()
        rows = PARTS[name](stopwatch, options.device)
        print_table(next(rows), rows)


if __name__ == "__main__":
    main()
