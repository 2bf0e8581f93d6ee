"""An encoder layer's feed-forward block with dropout, on a CPU.

In bfloat16 the hidden units are kept as (units, tokens). oneDNN then takes a third less time
over the six thin products, and each direction needs only one other pass over the units.
"""

from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from sortcore._runtime.bridge import replayed_gradients
from sortcore._runtime.cpu import Bits, bits_of, reordering_kernel, run_in_threads
from sortcore._runtime.execution import casts_to_bfloat16
from sortcore.scorers.kernels.dropout import Mask, thin_transposed_relu, thinned_relu_

Layer = tuple[Tensor, Tensor]  # the weight and the bias
_NANOSECONDS_A_UNIT = 0.2


@reordering_kernel
def _gate(start: int, stop: int, grads: Bits, hidden: Bits, sums: NDArray[np.float32]) -> None:
    """Zero the gradients of the units that are off, and add up each row's."""
    for row in range(start, stop):
        total = np.float32(0)
        for column in range(grads.shape[1]):
            given = grads[row, column]
            bits = np.uint16(0) if hidden[row, column] == 0 else given
            grads[row, column] = bits
            total += np.uint32(np.uint32(bits) << 16).view(np.float32)
        sums[row] = total


def _plain(
    x: Tensor,
    inner: Tensor,
    bias: Tensor,
    outer: Tensor,
    offset: Tensor | None = None,
    *,
    mask: Mask,
) -> Tensor:
    return functional.linear(thinned_relu_(functional.linear(x, inner, bias), mask), outer, offset)


class _FeedForward(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, inner: Tensor, bias: Tensor, outer: Tensor, mask: Mask
    ) -> Tensor:
        # As one more input, the bias costs no pass of its own.
        hidden = torch.cat([inner, bias[:, None]], 1) @ torch.cat([x.T, x.new_ones(1, len(x))])
        each = len(x) * _NANOSECONDS_A_UNIT
        run_in_threads(thin_transposed_relu, len(hidden), each, bits_of(hidden), *mask)
        ctx.mask = mask
        ctx.save_for_backward(x, inner, bias, outer, hidden)
        return (outer @ hidden).T.contiguous()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, inner, bias, outer, hidden = ctx.saved_tensors
        if torch.is_grad_enabled():
            plain = partial(_plain, mask=ctx.mask)
            return *replayed_gradients(plain, [x, inner, bias, outer], grad), None
        grads = outer.T.contiguous() @ grad.T.contiguous()
        sums = x.new_empty(len(hidden), dtype=torch.float32)
        each = len(x) * _NANOSECONDS_A_UNIT
        run_in_threads(_gate, len(hidden), each, bits_of(grads), bits_of(hidden), sums.numpy())
        return (inner.T.contiguous() @ grads).T, grads @ x, sums, (hidden @ grad).T, None


def feed_forward(x: Tensor, first: Layer, second: Layer, mask: Mask) -> Tensor:
    """(tokens, size) through a layer, ReLU, dropout and another layer. Nothing is rescaled."""
    if not casts_to_bfloat16(x):
        return _plain(x, *first, *second, mask=mask)
    outer, offset = second
    fed: Tensor = _FeedForward.apply(*(part.bfloat16() for part in (x, *first, outer)), mask)
    return fed + offset
