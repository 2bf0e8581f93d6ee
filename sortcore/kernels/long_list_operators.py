"""The CPU kernels of FastSort and LapSum as operators, which ``torch.compile`` can call.

They are defined by hand because ``custom_op`` wraps each call in checks that cost as much as the
kernels do on short lists.
"""

import importlib
from functools import cache
from typing import Any

import torch
from torch import Tensor

from sortcore._lists.non_finite import INFINITY_DISTANCE, with_nan_rows, with_stand_ins
from sortcore.plain_long_lists import ListCall


@cache
def cpu_kernels() -> Any:
    """The kernels, imported late because Numba loads slowly."""
    return importlib.import_module("sortcore.kernels.long_lists_cpu")


_library = torch.library.Library("sortcore", "FRAGMENT")
_SETTINGS = "Tensor? mask, Tensor setting, str kind, str output, SymInt k"
_library.define(f"long_lists(Tensor x, {_SETTINGS}) -> (Tensor, Tensor, Tensor)")
_library.define(
    f"long_lists_gradient(Tensor grad, Tensor x, Tensor slots, Tensor kept, {_SETTINGS}) -> Tensor"
)
_library.define(
    "laplace_loss(Tensor scores, Tensor keys, Tensor? mask, Tensor temperature, bool stable)"
    " -> (Tensor, Tensor)"
)
forward = torch.ops.sortcore.long_lists.default
_backward = torch.ops.sortcore.long_lists_gradient.default
loss = torch.ops.sortcore.laplace_loss.default


def _unpacked(mask: Tensor | None, setting: Tensor, *names: Any) -> tuple[Any, ListCall]:
    packing = None if mask is None else cpu_kernels().Packing.of_mask(mask)
    return packing, ListCall._make((*names, setting.item()))


# Ranks may be asked of lists that are not finite. Looking for those here takes one quick pass,
# where a compiled graph would have to replace them in every list, just in case.


def _run_forward(x: Tensor, *settings: Any) -> Any:
    kernels = cpu_kernels()
    is_finite = kernels.all_finite(lists := kernels.array_of(x))
    if not is_finite:
        lists = kernels.array_of(with_stand_ins(x, INFINITY_DISTANCE))
    result, *state = map(torch.from_numpy, kernels.forward(lists, *_unpacked(*settings)))
    return result if is_finite else with_nan_rows(result, x), *state


def _run_backward(grad: Tensor, x: Tensor, slots: Tensor, kept: Tensor, *settings: Any) -> Any:
    kernels = cpu_kernels()
    result = kernels.backward(grad, slots.numpy(), kept.numpy(), *_unpacked(*settings))
    if kernels.all_finite(kernels.array_of(x)):
        return result
    return result.where(x.isfinite() & ~x.isnan().any(1, keepdim=True), 0).contiguous()


def _run_loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, temperature: Tensor, stable: bool
) -> tuple[Tensor, Tensor]:
    value, grad = cpu_kernels().loss(scores, keys, mask, temperature.item(), stable, 1)
    return scores.new_full((), value), grad


def _shapes_of_forward(
    x: Tensor, mask: Tensor | None, setting: Tensor, kind: str, output: str, k: int
) -> tuple[Tensor, Tensor, Tensor]:
    planes, is_wide = kept_for_backward(kind, output)
    kept = x.new_empty((planes, *x.shape), dtype=torch.float64 if is_wide else x.dtype)
    return x.new_empty(x.shape), x.new_empty(x.shape, dtype=torch.int32), kept


def kept_for_backward(kind: str, output: str) -> tuple[int, bool]:
    """How many numbers a kernel keeps for each item, and whether they must be float64."""
    if kind == "laplace":
        return 1 if output == "rank" else 2, True
    return int(kind == "kl"), False


def _save_state(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(inputs[0], *output[1:], *inputs[1:3])
    ctx.names = inputs[3:]


def _gradient_of_forward(ctx: Any, grad: Tensor, *_: Any) -> tuple[Any, ...]:
    _refuse_second_derivative()
    return _backward(grad, *ctx.saved_tensors, *ctx.names), *[None] * 5


def _save_gradient(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.save_for_backward(output[1])


def _gradient_of_loss(ctx: Any, scale: Tensor, _: Any) -> tuple[Any, ...]:
    _refuse_second_derivative()
    return ctx.saved_tensors[0] * scale, *[None] * 4


def _refuse_second_derivative() -> None:
    if torch.is_grad_enabled():
        raise NotImplementedError("A compiled sorter has no second derivative. An eager one has.")


_library.impl(forward, _run_forward, "CPU")
_library.impl(_backward, _run_backward, "CPU")
_library.impl(loss, _run_loss, "CPU")
torch.library.register_fake(forward, _shapes_of_forward, lib=_library)
torch.library.register_fake(_backward, lambda grad, *_: grad.new_empty(grad.shape), lib=_library)
torch.library.register_fake(
    loss, lambda scores, *_: (scores.new_empty(()), scores.new_empty(scores.shape)), lib=_library
)
torch.library.register_autograd(
    forward, _gradient_of_forward, setup_context=_save_state, lib=_library
)
torch.library.register_autograd(loss, _gradient_of_loss, setup_context=_save_gradient, lib=_library)
