"""The kernels that keep O(n) numbers for a gradient: FastSort, LapSum and NeuralSort's loss."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from sortcore._lists.non_finite import INFINITY_DISTANCE, known_finite, with_stand_ins
from sortcore._runtime.bridge import Kernel, as_operand, frozen
from sortcore._runtime.cpu import array_of, imported
from sortcore._runtime.execution import is_only_compiled, is_plain_cpu

_LONGEST = 2**30  # The kernels count positions in 32 bits.
_PACKING = "sortcore._lists.packing_cpu"

# The shortcuts of a sorter whose batch_ methods call these kernels.
SHORTCUTS: tuple[str, ...] = (
    "masked_sort",
    "masked_rank",
    "masked_topk_weights",
    "masked_loss",
    "compiled_rank",
    "any_k",
)

_BY_NAME: dict[str, type["LongListKernel"]] = {}  # An operator can be given a name, but no class.


def not_too_long(x: Tensor) -> Tensor:
    if x.shape[1] > _LONGEST:
        raise ValueError(f"A list may have up to {_LONGEST:,} items, not {x.shape[1]:,}.")
    return x


@dataclass
class LongListKernel(Kernel):
    """One output for finite lists (batch, n). A subclass gives its definition and its CPU code.

    For the gradient, that code keeps an int32 slot for each position and some planes of numbers.
    For a loss it keeps the gradient itself.
    """

    # Its forward and backward take: this, rows with their padding last, packing, slots, kept, out.
    cpu_module: ClassVar[str]

    output: str  # "sort", "rank", "topk_weights" or "loss"
    sharpness: Any  # a float or, while it is learned, a tensor
    mask: Tensor | None = None
    k: Any = 0  # for "topk_weights": an int, or a float64 tensor (batch, 1)
    keys: Tensor | None = None  # for "loss", as is the rule for ties
    ties: str = "any"

    def __init_subclass__(cls) -> None:
        _BY_NAME[cls.__name__] = cls

    def definition(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def planes_kept(self) -> tuple[int, bool]:
        """How many planes the CPU code keeps, and whether they must be float64."""
        raise NotImplementedError

    def __call__(self, x: Tensor) -> Tensor:
        not_too_long(x)
        if isinstance(self.k, Tensor) and (self.k.requires_grad or not is_plain_cpu(x)):
            return self.definition(x)
        if not isinstance(self.sharpness, Tensor):
            return super().__call__(x)
        if self.output == "sort" or not is_plain_cpu(x):
            return self.definition(x)
        constant, factor = frozen(self.sharpness, x)
        return replace(self, sharpness=constant)(x / factor)

    def borrowed(self) -> tuple[Tensor | None, ...]:
        return self.mask, self.keys, self.k if isinstance(self.k, Tensor) else None

    def forward(self, x: Tensor) -> tuple[Tensor, Any]:
        packing, (planes, is_wide) = imported(_PACKING).Packing(self.mask), self.planes_kept()
        lists = packing.pack(array_of(x))
        slots = np.empty(lists.shape, np.int32)
        kept = np.empty((planes, *lists.shape), np.float64 if is_wide else lists.dtype)
        out = np.empty(len(lists) if self.output == "loss" else lists.shape, lists.dtype)
        imported(self.cpu_module).forward(self, lists, packing, slots, kept, out)
        result = out if self.output == "loss" else packing.unpack(out, self.output)
        return torch.from_numpy(result), (packing, slots, kept)

    def backward(self, grad: Tensor, state: Any) -> Tensor:
        packing, slots, kept = state
        if self.output == "loss":
            return torch.from_numpy(packing.unpack(kept[0], "gradient")) * grad[:, None]
        incoming = array_of(grad) if self.output == "sort" else packing.pack(array_of(grad))
        out = np.empty(incoming.shape, incoming.dtype)
        imported(self.cpu_module).backward(self, incoming, packing, slots, kept, out)
        return torch.from_numpy(packing.unpack(out, "gradient"))

    def by_operators(self, x: Tensor) -> Tensor:
        if not is_only_compiled(x):
            return self.definition(x)
        keys = None if self.keys is None else self.keys.detach()
        fields = self.output, as_operand(self.sharpness), self.mask, self.k, keys, self.ties
        result: Tensor = _forward(x, type(self).__name__, *fields)[0]
        return result


# The two passes as operators, for torch.compile. They are defined by hand because custom_op wraps
# each call in checks that cost as much as the kernels do on short lists.

_library = torch.library.Library("sortcore", "FRAGMENT")
_KERNEL = "str name, str output, Tensor sharpness, Tensor? mask, SymInt k, Tensor? keys, str ties"
_library.define(f"long_lists(Tensor x, {_KERNEL}) -> (Tensor, Tensor, Tensor)")
_library.define(
    f"long_lists_gradient(Tensor grad, Tensor x, Tensor slots, Tensor kept, {_KERNEL}) -> Tensor"
)
_forward = torch.ops.sortcore.long_lists.default
_backward = torch.ops.sortcore.long_lists_gradient.default


def _rebuilt(name: str, output: str, sharpness: Tensor, *rest: Any) -> LongListKernel:
    return _BY_NAME[name](output, sharpness.item(), *rest)


# Ranks may be asked of lists that are not finite. Looking for those here takes one quick pass,
# where a compiled graph would have to replace them in every list, just in case.


def _run_forward(x: Tensor, *fields: Any) -> tuple[Tensor, Tensor, Tensor]:
    finite = x if known_finite(x) else with_stand_ins(x, INFINITY_DISTANCE)
    result, (_, slots, kept) = _rebuilt(*fields).forward(finite)
    if finite is not x:
        result = result.masked_fill(x.isnan().any(1, keepdim=True), torch.nan)
    return result, torch.from_numpy(slots), torch.from_numpy(kept)


def _run_backward(grad: Tensor, x: Tensor, slots: Tensor, kept: Tensor, *fields: Any) -> Tensor:
    kernel = _rebuilt(*fields)
    state = imported(_PACKING).Packing(kernel.mask), slots.numpy(), kept.numpy()
    result = kernel.backward(grad, state)
    if known_finite(x):
        return result
    return result.where(x.isfinite() & ~x.isnan().any(1, keepdim=True), 0).contiguous()


def _shapes(x: Tensor, name: str, output: str, *rest: Any) -> tuple[Tensor, Tensor, Tensor]:
    planes, is_wide = _BY_NAME[name](output, *rest).planes_kept()
    kept = x.new_empty((planes, *x.shape), dtype=torch.float64 if is_wide else x.dtype)
    result = x.new_empty(x.shape[:1] if output == "loss" else x.shape)
    return result, x.new_empty(x.shape, dtype=torch.int32), kept


def _save_state(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.mark_non_differentiable(*output[1:])
    ctx.save_for_backward(inputs[0], *output[1:], *inputs[3:5])
    ctx.names, ctx.k, ctx.ties = inputs[1:3], inputs[5], inputs[7]


def _gradient(ctx: Any, grad: Tensor, *_: Any) -> tuple[Any, ...]:
    if torch.is_grad_enabled():
        raise NotImplementedError("A compiled sorter has no second derivative. An eager one has.")
    x, slots, kept, sharpness, mask = ctx.saved_tensors
    fields = *ctx.names, sharpness, mask, ctx.k, None, ctx.ties
    return _backward(grad, x, slots, kept, *fields), *[None] * 7


_library.impl(_forward, _run_forward, "CPU")
_library.impl(_backward, _run_backward, "CPU")
torch.library.register_fake(_forward, _shapes, lib=_library)
torch.library.register_fake(_backward, lambda grad, x, *_: x.new_empty(x.shape), lib=_library)
torch.library.register_autograd(_forward, _gradient, setup_context=_save_state, lib=_library)
