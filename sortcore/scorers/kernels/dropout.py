"""Dropout for a CPU, where PyTorch spends more on drawing the mask than on the layer itself.

An element's fate is a hash of its index and of one number from PyTorch's generator. The loop
vectorises, and the backward pass repeats it in place of a stored mask. Nothing is rescaled here:
the caller does that where its tensor is smallest.
"""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortcore._runtime.cpu import Bits, kernel

_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}  # NumPy has no bfloat16

Mask = tuple[int, int, int]  # two keys, and the hash below which an element is dropped


@kernel
def is_dropped(index: int, first: int, second: int, below: int) -> Any:
    word = np.uint32  # Numba widens every result, and wide lanes halve the speed
    # MurmurHash3's finaliser, with a key before each of its two rounds.
    mixed = word(word(index) + word(first))
    mixed = word(word(mixed ^ word(mixed >> word(16))) * word(0x85EBCA6B))
    mixed = word(mixed ^ word(second))
    mixed = word(word(mixed ^ word(mixed >> word(13))) * word(0xC2B2AE35))
    return mixed < word(below)


@kernel
def _zero_some(bits: NDArray[Any], first: int, second: int, below: int) -> None:
    for index in range(len(bits)):
        bits[index] = 0 if is_dropped(index, first, second, below) else bits[index]


@kernel
def thin_transposed_relu(
    start: int, stop: int, bits: Bits, first: int, second: int, below: int
) -> None:
    """ReLU and dropout on rows of bfloat16. It drops what it would drop from the transpose."""
    rows, columns = bits.shape
    for row in range(start, stop):
        for column in range(columns):
            value = bits[row, column]
            is_negative = np.uint16(value - 0x8000) <= 0x7F80  # and not NaN
            dropped = is_dropped(column * rows + row, first, second, below)
            bits[row, column] = 0 if is_negative | dropped else value


def draw_mask(rate: float) -> Mask:
    first, second = torch.randint(2**32, (2,), device="cpu").tolist()
    return first, second, min(round(rate * 2**32), 2**32 - 1)


def _masked_(x: Tensor, mask: Mask) -> Tensor:
    _zero_some(x.detach().view(-1).view(_BITS[x.element_size()]).numpy(), *mask)
    return x


class _Thinned(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mask = mask
        return _masked_(x.clone(memory_format=torch.contiguous_format), mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, None]:
        return _Thinned.apply(grad, ctx.mask), None


class _ThinnedRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: Mask) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(_masked_(x.relu_(), mask))
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(grad, *ctx.saved_tensors, 0), None


def thinned(x: Tensor, mask: Mask) -> Tensor:
    """``x`` with each element that ``mask`` drops set to 0."""
    result: Tensor = _Thinned.apply(x, mask)
    return result


def thinned_relu_(x: Tensor, mask: Mask) -> Tensor:
    """``thinned(x.relu(), mask)`` in the memory of ``x``, which must be contiguous."""
    result: Tensor = _ThinnedRelu.apply(x, mask)
    return result
