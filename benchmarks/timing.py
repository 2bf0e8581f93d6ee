"""The flags and the output that the benchmarks share."""

import argparse
import itertools
import platform
from collections.abc import Iterable, Sequence
from pathlib import Path

import torch

from sortsweep.checkup.timing import Step, interleaved, one_at_a_time


def sorter_options(description: str, seconds: float) -> argparse.ArgumentParser:
    """The flags that the sorters' benchmarks share."""
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=seconds, help="time spent on each figure")
    parser.add_argument("--cpu-time", action="store_true", help="for a machine that is not idle")
    return parser


class Stopwatch:
    """Times steps in both ways, as the flags of ``sorter_options`` ask."""

    def __init__(self, options: argparse.Namespace) -> None:
        if options.cpu_time and (options.threads > 1 or options.device != "cpu"):
            raise SystemExit("--cpu-time measures one thread on the CPU")
        torch.set_num_threads(options.threads)
        torch.manual_seed(0)
        self._how = {name: getattr(options, name) for name in ("seconds", "device", "cpu_time")}

    def __call__(self, steps: dict[str, Step]) -> tuple[dict[str, float], dict[str, float]]:
        """The seconds of each step in a burst of calls, and one call at a time."""
        return interleaved(steps, **self._how), one_at_a_time(steps, **self._how)


def describe_machine(device: str = "cpu") -> str:
    """The hardware and versions that a published figure must name."""
    if device == "cuda":
        return f"{torch.cuda.get_device_name()}, torch {torch.__version__}"
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return (
        f"{next(names, platform.processor())} ({torch.backends.cpu.get_cpu_capability()}), "
        f"{torch.get_num_threads()} thread(s), torch {torch.__version__}"
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it has been measured."""
    for row in itertools.chain([header, ["---:"] * len(header)], rows):
        print("| " + " | ".join(str(cell) for cell in row) + " |", flush=True)
