"""The harness that a checkup and the scripts in benchmarks/ measure with."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence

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
    # In CPU time, so that one interruption cannot leave a step with turns of one cold call.
    burst_clock = time.process_time if device == "cpu" else time.perf_counter
    calls = {}
    for name, step in steps.items():
        step()  # compiles
        calls[name] = 1
        while calls[name] * _seconds_each(step, calls[name], device, burst_clock) < _BURST_SECONDS:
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


def training_step(call: Callable[[Tensor], Tensor], inputs: Sequence[Tensor]) -> Step:
    """A forward and backward pass on each input in turn, since a CPU learns a repeated one."""
    leaves = itertools.cycle([x.detach().requires_grad_() for x in inputs])
    weights = torch.randn_like(call(next(leaves)))

    def step() -> None:
        x = next(leaves)
        torch.autograd.grad(call(x), x, weights)

    return step
