"""Cut bfloat16 images into overlapping patches on a CPU, and add patches back up.

Images are (count, height, width, channels), and patches (count, down, across, size² · channels).
The padding is ``size // 2``. NumPy has no bfloat16, so the kernels see its bits.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sortcore._runtime.cpu import Bits, bits_of, run_in_threads, shaped_kernel

_NANOSECONDS_AN_ELEMENT = 0.2
# Numba wraps a signed index around, and that test keeps a loop from vectorising.
_index = np.uint64


@cache
def _kernels(width: int, channels: int, size: int, stride: int) -> tuple[Any, Any]:
    margin, row, run = size // 2, width * channels, size * channels
    pitch = (width + 2 * margin) * channels

    @shaped_kernel
    def cut(start: int, stop: int, images: Bits, patches: Bits) -> None:
        height = images.shape[1]
        padded = np.zeros((height + 2 * margin) * pitch, np.uint16)
        for number in range(start, stop):
            image, out, written = images[number].ravel(), patches[number].ravel(), 0
            for y in range(height):
                first = (y + margin) * pitch + margin * channels
                for i in range(row):
                    padded[_index(first + i)] = image[_index(y * row + i)]
            for down in range(patches.shape[1]):
                for across in range(patches.shape[2]):
                    for y in range(size):
                        first = (down * stride + y) * pitch + across * stride * channels
                        for i in range(run):
                            out[_index(written + i)] = padded[_index(first + i)]
                        written += run

    @shaped_kernel
    def add_up(start: int, stop: int, images: Bits, patches: Bits) -> None:
        height = images.shape[1]
        sums = np.empty((height + 2 * margin) * pitch, np.float32)
        for number in range(start, stop):
            image, given, read = images[number].ravel(), patches[number].ravel(), 0
            sums[:] = 0
            for down in range(patches.shape[1]):
                for across in range(patches.shape[2]):
                    for y in range(size):
                        first = (down * stride + y) * pitch + across * stride * channels
                        for i in range(run):
                            bits = np.uint32(np.uint32(given[_index(read + i)]) << 16)
                            sums[_index(first + i)] += bits.view(np.float32)
                        read += run
            for y in range(height):
                first = (y + margin) * pitch + margin * channels
                for i in range(row):
                    bits = np.float32(sums[_index(first + i)]).view(np.uint32)
                    image[_index(y * row + i)] = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16  # to even

    return cut, add_up


def _run(work: Any, images: Tensor, patches: Tensor) -> None:
    each = patches.shape[1:].numel() * _NANOSECONDS_AN_ELEMENT
    run_in_threads(work, len(images), each, bits_of(images), bits_of(patches))


class Patches(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, images: Tensor, size: int, stride: int) -> Tensor:
        count, height, width, channels = ctx.shape = images.shape
        ctx.window = size, stride
        sides = ((side + size // 2 * 2 - size) // stride + 1 for side in (height, width))
        patches = images.new_empty(count, *sides, size * size * channels)
        cut, _ = _kernels(width, channels, size, stride)
        _run(cut, images.contiguous(), patches)
        return patches

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, None, None]:
        return _Sums.apply(grad, ctx.shape, *ctx.window), None, None


class _Sums(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, patches: Tensor, shape: torch.Size, size: int, stride: int) -> Tensor:
        ctx.window = size, stride
        images = patches.new_empty(shape)
        _, add_up = _kernels(*shape[2:], size, stride)
        _run(add_up, images, patches.contiguous())
        return images

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Any, None, None, None]:
        return Patches.apply(grad, *ctx.window), None, None, None
