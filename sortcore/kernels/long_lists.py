"""Chooses how FastSort and LapSum are computed, by device and by what PyTorch is doing.

On a CPU, an eager or compiled call is one kernel forward and one backward. Any other call, and
any higher derivative, takes the plain definition.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from sortcore._lists.groups import Groups
from sortcore._runtime.execution import is_eager, is_only_compiled, is_plain_cpu
from sortcore._runtime.precision import as_operand
from sortcore._runtime.settings import frozen
from sortcore._runtime.torch_internals import is_forward_mode
from sortcore.kernels import long_list_operators as operators
from sortcore.kernels.known import Known
from sortcore.kernels.long_list_operators import cpu_kernels
from sortcore.plain_long_lists import ListCall, plain_loss, plain_result

if TYPE_CHECKING:
    from sortcore._lists.packing_cpu import Packing

# The kernels count positions in 32 bits.
_LONGEST = 2**30


def evaluate(x: Tensor, mask: Tensor | None, call: ListCall) -> Tensor:
    """``plain_result(x, mask, call)``, by a kernel wherever there is one."""
    _require_countable(x)
    if isinstance(call.setting, Tensor):
        if call.output == "sort" or not is_plain_cpu(x):
            return plain_result(x, mask, call)
        setting, factor = frozen(call.setting, x)
        x, call = x / factor, call._replace(setting=setting)
    if is_plain_cpu(x):
        kernels = cpu_kernels()
        packing = None if mask is None else kernels.Packing.of_mask(mask)
        result: Tensor = _Eager.apply(x, kernels.array_of(x), call, packing, None)
    elif is_only_compiled(x):
        result = operators.forward(
            x, mask, as_operand(call.setting), call.kind, call.output, call.k
        )[0]
    else:
        result = plain_result(x, mask, call)
    return result


def directly(x: Tensor, call: ListCall, ids: Tensor | None = None) -> Tensor | None:
    """The result for an eager CPU tensor, or for its groups. None if the kernels cannot take it."""
    kernels = cpu_kernels()
    lists = kernels.array_of(x)
    if lists.shape[-1] > _LONGEST or not kernels.all_finite(lists):
        return None
    packing = None if ids is None else kernels.Packing.of_groups(ids)
    if ids is not None and packing is None:
        return None
    result: Tensor = _Eager.apply(x, lists, call, packing, ids)
    return result


def loss(
    scores: Tensor, keys: Tensor, mask: Tensor | None, call: ListCall, ties: str, divisor: int
) -> Tensor:
    """``plain_loss(scores, keys, mask, call, ties) / divisor``."""
    _require_countable(scores)
    if is_plain_cpu(scores) and is_eager(keys):
        if isinstance(call.setting, Tensor):
            setting, factor = frozen(call.setting, scores)
            scores, call = scores / factor, call._replace(setting=setting)

        def definition(x: Tensor) -> Tensor:
            return plain_loss(x, keys, mask, call, ties) / divisor

        value, grad = cpu_kernels().loss(
            scores, keys, mask, call.setting, ties == "stable", divisor
        )
        result: Tensor = Known.apply(scores, value, grad, definition)
    elif is_only_compiled(scores) and not isinstance(call.setting, Tensor):
        temperature = as_operand(call.setting)
        result = (
            operators.loss(scores, keys.detach(), mask, temperature, ties == "stable")[0] / divisor
        )
    else:
        result = plain_loss(scores, keys, mask, call, ties) / divisor
    return result


def _require_countable(x: Tensor) -> None:
    if x.shape[1] > _LONGEST:
        raise ValueError(f"A list may have up to {_LONGEST:,} items, not {x.shape[1]:,}.")


class _Eager(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        x: Tensor,
        lists: Any,
        call: ListCall,
        packing: "Packing | None",
        ids: Tensor | None,
    ) -> Tensor:
        result, *ctx.state = cpu_kernels().forward(lists, packing, call)
        ctx.save_for_backward(x, ids)
        ctx.call, ctx.packing = call, packing
        return torch.from_numpy(result)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, ...]:
        # Arrays are cheaper to keep than saved tensors, but autograd does not free them. So they
        # serve once, and a second pass through a retained graph works them out again.
        (x, ids), state, ctx.state = ctx.saved_tensors, ctx.state, None
        wants_graph = torch.is_grad_enabled()
        if not wants_graph and is_eager(grad) and not is_forward_mode():
            kernels, layout = cpu_kernels(), (ctx.packing, ctx.call)
            state = state or kernels.forward(kernels.array_of(x), *layout)[1:]
            return kernels.backward(grad, *state, *layout), None, None, None, None
        # The kernel's result has no derivative of its own, and the definition's has.
        definition: Callable[..., Tensor] = partial(plain_result, call=ctx.call)
        with torch.enable_grad():
            x = x.view_as(x)  # Or a hook on x would run here, and again outside.
            if ids is not None:
                result = Groups(ids, x, 0, None, least_width=2).by_item(definition)
            else:
                result = definition(x, ctx.packing and ctx.packing.mask)
        return torch.autograd.grad(result, x, grad, create_graph=wants_graph)[0], *[None] * 4
