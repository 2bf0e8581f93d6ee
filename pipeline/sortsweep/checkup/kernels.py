"""Hold a sorter's result and gradient on the device to its plain definition on the CPU."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from sortcore import SORTERS
from sortcore._runtime import gpu
from sortcore._runtime.execution import HAS_NUMBA, without_cpu_kernels
from sortsweep.checkup.items import Figures, Skipped, Turn

_BATCH = 7
_TOLERANCE = 1e-3  # as a share of the largest entry


def check(turn: Turn, sorter: str, options: dict[str, Any], method: str, n: int) -> Figures:
    if turn.device == "cpu" and not HAS_NUMBA:
        raise Skipped("Numba is not installed, so this CPU runs the definitions themselves.")
    if turn.device == "cuda" and not gpu.HAS_TRITON:
        raise RuntimeError("Triton is not installed, so the GPU kernels cannot run.")
    x, keys = torch.randn(2, _BATCH, n)
    bound = getattr(SORTERS[sorter](**options), method)

    def call(scores: Tensor) -> Any:
        further = {"loss": [keys.to(scores.device)], "topk_weights": [n // 4]}
        return bound(scores, *further.get(method, []))

    with without_cpu_kernels():
        expected = _result_and_gradient(call, x.double())
    # A kernel that has failed its own check gives way to the definition, which would pass ours.
    gpu.forget_self_checks()
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "The GPU kernel")
        found = _result_and_gradient(call, x.to(turn.device))
    errors = {
        part: ((found[part] - right).abs().max() / right.abs().max()).item()
        for part, right in expected.items()
    }
    for part, error in errors.items():
        if not error <= _TOLERANCE:
            raise AssertionError(f"Its {part} is off by {error:.2g} of the largest entry.")
    return {"errors": errors}


def _result_and_gradient(call: Callable[[Tensor], Tensor], x: Tensor) -> dict[str, Tensor]:
    x = x.detach().requires_grad_()
    result = call(x)
    weights = torch.randn(result.shape, generator=torch.Generator().manual_seed(0))
    (gradient,) = torch.autograd.grad(result, x, weights.to(result))
    return {"result": result.detach().cpu().double(), "gradient": gradient.cpu().double()}
