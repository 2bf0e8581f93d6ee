"""Compiles Numba kernels and spreads them over PyTorch's number of threads.

Threads come from a pool of our own. Numba's ``parallel=True`` takes several times as long
to compile, and its threading layers abort after a fork or when two threads call at once.
"""

import importlib
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortcore._runtime.execution import HAS_NUMBA

Array = NDArray[Any]
Bits = NDArray[np.uint16]  # of bfloat16, which NumPy does not have

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}

# Waking a thread takes tens of microseconds, so it must be given more work than that.
_NANOSECONDS_WORTH_A_THREAD = 150_000
_MOST_THREADS = 1024  # the pool starts them only as they are needed


@cache
def imported(module: str) -> Any:
    """A module of kernels, imported on first use because Numba and Triton load slowly."""
    return importlib.import_module(module)


def kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile ``function`` on first use, keeping the code on disk.

    Numba keeps it beside the source, or in the user's cache folder if that is read-only. It
    notices edits to the kernel's own file only, so keep there whatever the kernel calls.
    """
    if not HAS_NUMBA:  # It is then never called, but its module can be imported.
        return function
    import numba

    options |= _OPTIONS
    compiled: Callable[..., Any]
    try:
        compiled = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # No folder at all can be written.
        compiled = numba.njit(**options)(function)
    return compiled


def shaped_kernel(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a closure over a shape: short loops vectorise only if their length is a constant.

    It is not kept on disk, where closures of one name could be taken for one another.
    """
    import numba

    options |= _OPTIONS
    compiled: Callable[..., Any] = numba.njit(**options)(function)
    return compiled


def strict_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that keeps its order of operations even if a reordering kernel calls it."""
    return kernel(function, fastmath=False)


def inlined(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A small part of a kernel, which is compiled into its caller."""
    return kernel(function, inline="always", **options)


def array_of(x: Tensor) -> Array:
    """``x`` as a contiguous array, in its own memory if possible."""
    # Forcing takes four calls into PyTorch, which inside a kernel's pass have nothing to do.
    return np.ascontiguousarray(x.numpy(force=torch.is_grad_enabled() or x.is_neg()))


def bits_of(x: Tensor) -> Bits:
    """A view of the bfloat16 ``x``."""
    return x.detach().view(torch.uint16).numpy()


def reordering_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel whose sums may be taken in any order, so that they vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(_MOST_THREADS, thread_name_prefix="sortcore")


def run_in_threads(
    work: Callable[..., None], count: int, nanoseconds_each: float, *arguments: Any
) -> None:
    """Call ``work(start, stop, *arguments)`` on ranges that cover ``range(count)``."""
    worthwhile = count * nanoseconds_each // _NANOSECONDS_WORTH_A_THREAD
    if worthwhile < 2 or (threads := min(int(worthwhile), count, torch.get_num_threads())) < 2:
        work(0, count, *arguments)
        return
    edges = [count * index // threads for index in range(threads + 1)]
    pool = _pool(os.getpid())
    others = [pool.submit(work, *edges[i : i + 2], *arguments) for i in range(1, threads)]
    work(0, edges[1], *arguments)
    for other in others:
        other.result()
