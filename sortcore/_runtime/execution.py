"""What PyTorch is doing around a call: running it, tracing it, or casting it."""

import importlib.util
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

import torch
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from sortcore._runtime.torch_internals import (
    any_autocast,
    dispatch_modes,
    is_forward_mode,
    is_jit_tracing_quickly,
    transforms_are_active,
)

_Result = TypeVar("_Result")

_ORDINARY = (Tensor, torch.nn.Parameter)
_NOTHING = nullcontext()

HAS_NUMBA = importlib.util.find_spec("numba") is not None
_uses_numba = HAS_NUMBA

# Documented by PyTorch, but missing from what its module exports.
is_jit_tracing: Callable[[], bool] = torch.jit.is_tracing  # type: ignore[attr-defined]


def is_eager(x: Tensor) -> bool:
    """Whether ``x`` holds real numbers that nothing is tracing or transforming.

    Only then may Python branch on its values, or hand its memory straight to a kernel.
    """
    if is_dynamo_compiling() or type(x) not in _ORDINARY:
        return False
    if transforms_are_active() or dispatch_modes() or is_jit_tracing_quickly():
        return False
    try:
        x.data_ptr()
    except RuntimeError:  # autograd.grad(is_grads_batched=True) has a vmap of its own.
        return False
    return True


def has_cpu_kernels(x: Tensor) -> bool:
    """Whether ``x`` is on a CPU with Numba. Without it, the plain definitions do the work."""
    return x.is_cpu and _uses_numba


@contextmanager
def without_cpu_kernels() -> Iterator[None]:
    """Compute as if Numba were not installed, in every thread. Kernels are checked against this."""
    global _uses_numba
    before, _uses_numba = _uses_numba, False
    try:
        yield
    finally:
        _uses_numba = before


def is_plain_cpu(x: Tensor) -> bool:
    """Whether a CPU kernel with a backward pass and no other rule may take ``x``."""
    return is_eager(x) and has_cpu_kernels(x) and not is_forward_mode()


def is_only_compiled(x: Tensor) -> bool:
    """Whether ``torch.compile`` is tracing ``x`` on a CPU, for a first derivative at most."""
    return (
        has_cpu_kernels(x)
        and torch.compiler.is_compiling()
        and not (torch.compiler.is_exporting() or transforms_are_active() or is_forward_mode())
    )


def untraced(function: Callable[..., _Result], *arguments: object) -> _Result:
    """``function(*arguments)``. The compiler runs it once, and takes the result as a constant."""
    if not torch.compiler.is_compiling():
        return function(*arguments)
    from sortcore._runtime.trace_time import constant

    result: _Result = constant(function, *arguments)
    return result


def casts_to_bfloat16(x: Tensor) -> bool:
    """Whether the CPU's autocast would multiply ``x`` in bfloat16."""
    casts = torch.is_autocast_enabled("cpu") and x.dtype != torch.float64
    return casts and torch.get_autocast_dtype("cpu") == torch.bfloat16


def has_autocast(x: Tensor) -> bool:
    if x.is_cpu:
        return bool(any_autocast()) and torch.is_autocast_enabled("cpu")
    device = x.device.type
    return torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device)


def without_autocast(x: Tensor) -> AbstractContextManager[object]:
    """A context in which operations on ``x``'s device keep their inputs' precision."""
    return torch.autocast(x.device.type, enabled=False) if has_autocast(x) else _NOTHING
