"""The harness that every benchmark measures with. It needs nothing of the pipeline."""

import argparse
import gc
import itertools
import platform
import statistics
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import torch
from torch import Tensor

Step = Callable[[], object]

_BURST_SECONDS = 0.02
_LEAST_ROUNDS = 3


def _seconds_each(step: Step, calls: int, device: str, clock: Callable[[], float]) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = clock()
    for _ in range(calls):
        step()
    wait()
    return (clock() - start) / calls


def interleaved(
    steps: dict[str, Step], *, seconds: float = 2.0, device: str = "cpu", cpu_time: bool = False
) -> dict[str, float]:
    """The median seconds of each step. They take turns, so a noisy machine slows all alike.

    ``cpu_time`` leaves out the time that other processes had the core. It suits one thread.
    """
    clock = time.thread_time if cpu_time else time.perf_counter
    calls = {}
    for name, step in steps.items():
        step()  # compiles
        calls[name] = 1
        # In CPU time, so that one interruption cannot leave a step with turns of one cold call.
        while (
            calls[name] * _seconds_each(step, calls[name], device, time.process_time)
            < _BURST_SECONDS
        ):
            calls[name] *= 2
    times: dict[str, list[float]] = {name: [] for name in steps}
    rounds, deadline = 0, time.perf_counter() + seconds
    while rounds < _LEAST_ROUNDS or time.perf_counter() < deadline:
        rounds += 1
        for name, step in steps.items():
            times[name].append(_seconds_each(step, calls[name], device, clock))
    return {name: statistics.median(own) for name, own in times.items()}


def one_at_a_time(
    steps: dict[str, Step], *, seconds: float = 2.0, device: str = "cpu", cpu_time: bool = False
) -> dict[str, float]:
    """As ``interleaved``, but each call follows other work, which is how training calls a sorter.

    The other work is a forward and backward pass of a small network. It leaves nothing of the
    step in the core's own caches.
    """
    clock = time.thread_time if cpu_time else time.perf_counter
    layers = torch.nn.Linear(784, 512), torch.nn.ReLU(), torch.nn.Linear(512, 1)
    network, batch = torch.nn.Sequential(*layers).to(device), torch.randn(100, 784, device=device)
    for step in steps.values():
        step()  # compiles
    times: dict[str, list[float]] = {name: [] for name in steps}
    rounds, deadline = 0, time.perf_counter() + seconds
    while rounds < _LEAST_ROUNDS or time.perf_counter() < deadline:
        rounds += 1
        for name, step in steps.items():
            network(batch).sum().backward()
            times[name].append(_seconds_each(step, 1, device, clock))
    return {name: statistics.median(own) for name, own in times.items()}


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


def training_step(call: Callable[[Tensor], Tensor], inputs: Sequence[Tensor]) -> Step:
    """A forward and backward pass on each input in turn, since a CPU learns a repeated one."""
    leaves = itertools.cycle([x.detach().requires_grad_() for x in inputs])
    weights = torch.randn_like(call(next(leaves)))

    def step() -> None:
        x = next(leaves)
        torch.autograd.grad(call(x), x, weights)

    return step


def peak_memory(step: Step, *, device: str = "cpu") -> int:
    """The most bytes that one call of a warmed-up ``step`` holds at once.

    On a CPU this is PyTorch's peak plus that of Python, NumPy and Numba, whose allocations
    PyTorch cannot see. The two need not coincide, so the sum errs against the kernels.
    """
    gc.collect()
    if device == "cuda":
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        step()
        return torch.cuda.max_memory_allocated() - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        step()
        outside_torch = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = [event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())]
    return outside_torch + max(itertools.accumulate(changes, initial=0))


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
