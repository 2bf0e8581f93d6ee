"""The time and the memory that one call takes."""

import gc
import os
import sys
import time
import tracemalloc
from collections.abc import Callable
from itertools import accumulate

import torch

Call = Callable[[], object]
Clock = Callable[[], float]


def own_clock(device: str) -> Clock:
    """One that stands still while other processes run, if this thread does all the work."""
    alone = device == "cpu" and torch.get_num_threads() == 1
    coarse = sys.platform == "win32"  # it counts a thread's time in steps of 16 ms
    return time.thread_time if alone and not coarse else time.perf_counter


def seconds(call: Call, device: str, clock: Clock = time.perf_counter) -> float:
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    wait()
    start = clock()
    call()
    wait()
    return clock() - start


def fastest(call: Call, device: str, *, within: float, clock: Clock = time.perf_counter) -> float:
    """The least seconds of two calls, or of as many as fit `within` seconds.

    Whatever else the machine does can only add to a call's time.
    """
    times: list[float] = []
    end = clock() + within
    while len(times) < 2 or clock() < end:
        times.append(seconds(call, device, clock))
    return min(times)


def peak_bytes(call: Call, device: str) -> int:
    """The most memory that the call holds at once, beyond what was held before it.

    On a CPU, PyTorch does not see what NumPy and Numba allocate, so the two peaks are added. They
    need not coincide, so the sum errs against the kernels.
    """
    if device == "cuda":
        gc.collect()
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()
        call()
        return torch.cuda.max_memory_allocated() - held
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # or each start and stop is printed
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            call()
            _, untracked = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert profile.kineto_results is not None
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    changes = (event.nbytes() for event in events if event.name() == "[memory]")
    return untracked + max(accumulate(changes, initial=0))
