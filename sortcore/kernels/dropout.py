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

from sortcore.kernels.cpu import kernel

_BITS = {2: torch.int16, 4: torch.int32, 8: torch.int64}  # NumPy has no bfloat16


@kernel
def _zero_some(bits: NDArray[Any], first: int, second: int, below: int) -> None:
    word = np.uint32
    for index in range(len(bits)):
        # MurmurHash3's finaliser, with a key before each of its two rounds.
        mixed = word(word(index) + word(first))
        mixed = word(word(mixed ^ (mixed >> word(16))) * word(0x85EBCA6B)) ^ word(second)
        mixed = word(word(word(mixed) ^ (word(mixed) >> word(13))) * word(0xC2B2AE35))
        bits[index] = 0 if mixed < word(below) else bits[index]


def _mask(rate: float) -> tuple[int, int, int]:
    first, second = torch.randint(2**32, (2,), device="cpu").tolist()
    return first, second, min(round(rate * 2**32), 2**32 - 1)


def _masked_(x: Tensor, mask: tuple[int, int, int]) -> Tensor:
    _zero_some(x.detach().view(-1).view(_BITS[x.element_size()]).numpy(), *mask)
    return x


class _Thinned(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: tuple[int, int, int]) -> Tensor:
        ctx.mask = mask
        return _masked_(x.clone(memory_format=torch.contiguous_format), mask)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, None]:
        return _Thinned.apply(grad, ctx.mask), None


class _ThinnedRelu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, mask: tuple[int, int, int]) -> Tensor:
        ctx.mark_dirty(x)
        ctx.save_for_backward(_masked_(x.relu_(), mask))
        return x

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.threshold_backward(grad, *ctx.saved_tensors, 0), None


def thinned(x: Tensor, rate: float) -> Tensor:
    """``x`` with each element set to 0 with probability ``rate``."""
    result: Tensor = _Thinned.apply(x, _mask(rate))
    return result


def thinned_relu_(x: Tensor, rate: float) -> Tensor:
    """``thinned(x.relu(), rate)`` in the memory of ``x``, which must be contiguous."""
    result: Tensor = _ThinnedRelu.apply(x, _mask(rate))
    return result
