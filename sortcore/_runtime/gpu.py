"""Decides, once for each compiled variant and device, whether a Triton kernel may be used."""

import importlib.util
import warnings
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from types import ModuleType

import torch
from torch import Tensor

Comparison = Callable[[], Iterable[tuple[Tensor, Tensor]]]

HAS_TRITON = importlib.util.find_spec("triton") is not None
_verdicts: dict[Hashable, bool] = {}


@cache
def triton_module(name: str) -> ModuleType | None:
    """None, with one warning, if Triton is installed but broken."""
    try:
        return importlib.import_module(name)
    except Exception as error:
        _warn(f"in {name} cannot be imported", error)
        return None


def passes_self_check(
    name: str, device: torch.device, variant: Hashable, compare: Comparison
) -> bool:
    """Whether a kernel agrees with its plain definition here. If not, warn once.

    Args:
        name: The kernel, as the warning should call it.
        variant: Whatever selects other compiled code: the type, the options, the tile's size.
        compare: Runs small cases and returns pairs (kernel's result, plain result). It is
            called on first use only, which is the one time that the host waits.
    """
    key = (name, device, variant)
    if key not in _verdicts:
        if is_capturing(device):
            raise needs_warm_up(name)
        _verdicts[key] = _agrees(name, device, compare)
    return _verdicts[key]


def forget_self_checks() -> None:
    """Make each variant's next use a first one."""
    _verdicts.clear()


def is_capturing(device: torch.device) -> bool:
    """Whether work for ``device`` is being recorded in a CUDA graph, and not carried out."""
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def needs_warm_up(name: str) -> RuntimeError:
    """Neither a check nor a plain definition can be captured, since both make the host wait."""
    return RuntimeError(
        f"The GPU kernel for {name} cannot be set up and checked while a CUDA graph is being "
        "captured. Make the same call once before the capture, on lists of the same length."
    )


def _agrees(name: str, device: torch.device, compare: Comparison) -> bool:
    def check() -> None:
        for fused, plain in compare():
            torch.testing.assert_close(fused.cpu(), plain, rtol=1e-3, atol=1e-3, check_dtype=False)

    try:
        # A new thread is outside the caller's no_grad, autocast, vmap or tracing.
        with _waiting_allowed(device), ThreadPoolExecutor(1) as thread:
            thread.submit(check).result()
    except Exception as error:  # Triton fails in many ways: no C compiler, an old GPU, ...
        _warn(f"for {name} failed its self-check", error)
        return False
    return True


def _warn(what: str, error: Exception) -> None:
    warnings.warn(
        f"The GPU kernel {what}, so plain PyTorch is used instead, which is slower. "
        f"{type(error).__name__}: {error}",
        RuntimeWarning,
        stacklevel=3,
    )


@contextmanager
def _waiting_allowed(device: torch.device) -> Iterator[None]:
    """A caller who has PyTorch raise on every wait would otherwise fail a sound kernel."""
    mode = torch.cuda.get_sync_debug_mode() if device.type == "cuda" else 0
    if mode:
        torch.cuda.set_sync_debug_mode(0)
    try:
        yield
    finally:
        if mode:
            torch.cuda.set_sync_debug_mode(mode)
