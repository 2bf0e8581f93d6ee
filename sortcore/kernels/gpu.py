"""Decides, once for each kernel and device, whether a Triton kernel may be used."""

import importlib.util
import warnings
from collections.abc import Callable, Hashable, Iterable

import torch
from torch import Tensor

# The code for tl.gather grows with the square of the axis, and at thousands of entries the
# assembler runs out of memory.
LONGEST_GATHER = 128

_HAS_TRITON = importlib.util.find_spec("triton") is not None
_verdicts: dict[Hashable, bool] = {}


def passes_self_check(
    name: str, variant: Hashable, compare: Callable[[], Iterable[tuple[Tensor, Tensor]]]
) -> bool:
    """Whether a kernel agrees with its plain definition here. If not, warn once.

    Args:
        name: The kernel, as the warning should call it.
        variant: Whatever selects other compiled code: the device, the type, the options.
        compare: Runs a small case and returns pairs (kernel's result, plain result). It is
            called on first use only, which is the one time that the host waits.
    """
    key = (name, variant)
    if key not in _verdicts:
        _verdicts[key] = _HAS_TRITON and _agrees(name, compare)
    return _verdicts[key]


def _agrees(name: str, compare: Callable[[], Iterable[tuple[Tensor, Tensor]]]) -> bool:
    try:
        for fused, plain in compare():
            torch.testing.assert_close(fused, plain, rtol=1e-3, atol=1e-3, check_device=False)
    except Exception as error:  # Triton fails in many ways: no C compiler, an old GPU, ...
        warnings.warn(
            f"The GPU kernel for {name} failed its self-check, so plain PyTorch is used "
            f"instead, which is slower. {type(error).__name__}: {error}",
            RuntimeWarning,
            stacklevel=2,
        )
        return False
    return True
