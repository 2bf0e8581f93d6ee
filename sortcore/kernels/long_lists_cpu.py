"""Lays out tensors for the CPU kernels of FastSort and LapSum."""

import numpy as np
import torch
from torch import Tensor

from sortcore._lists.packing_cpu import Packing
from sortcore._lists.sorting_cpu import FULL
from sortcore._runtime.cpu import Array, all_finite, array_of
from sortcore.fast_sort import cpu as isotonic_cpu
from sortcore.kernels.long_list_operators import kept_for_backward
from sortcore.lap_sum import cpu as laplace_cpu
from sortcore.plain_long_lists import ListCall

__all__ = ["Packing", "all_finite", "array_of", "backward", "forward", "loss"]


def forward(lists: Array, packing: Packing | None, call: ListCall) -> tuple[Array, Array, Array]:
    """The result, and the two arrays that ``backward`` needs."""
    lengths = FULL
    if packing is not None:
        lists, lengths = packing.pack(lists), packing.lengths
    result, slots = np.empty_like(lists), np.empty(lists.shape, np.int32)
    planes, is_wide = kept_for_backward(call.kind, call.output)
    kept = np.empty((planes, *lists.shape), np.float64 if is_wide else lists.dtype)
    kernels = laplace_cpu if call.kind == "laplace" else isotonic_cpu
    kernels.forward(lists, lengths, slots, kept, result, call)
    if packing is not None:
        packing.fill_padding(result, with_ranks=call.output == "rank")
        result = result if call.output == "sort" else packing.unpack(result)
    return result, slots, kept


def backward(
    grad: Tensor, slots: Array, kept: Array, packing: Packing | None, call: ListCall
) -> Tensor:
    """The gradient at the scores, given ``grad`` at the result of ``forward``."""
    incoming, lengths = array_of(grad), FULL
    if packing is not None:
        incoming = incoming if call.output == "sort" else packing.pack(incoming)
        lengths = packing.lengths
    result = np.empty_like(incoming)
    kernels = laplace_cpu if call.kind == "laplace" else isotonic_cpu
    kernels.backward(incoming, lengths, slots, kept, result, call)
    return _by_item(result, packing)


def loss(
    scores: Tensor,
    keys: Tensor,
    mask: Tensor | None,
    temperature: float,
    stable: bool,
    divisor: int,
) -> tuple[float, Tensor]:
    """The sum of LapSum's losses over ``divisor``, and its gradient."""
    lists, true, lengths = array_of(scores), _sortable(keys), FULL
    packing = None if mask is None else Packing.of_mask(mask)
    if packing is not None:
        lists, true, lengths = packing.pack(lists), packing.pack(true), packing.lengths
    value, grad = laplace_cpu.loss(lists, true, lengths, temperature, stable, divisor)
    return value, _by_item(grad, packing)


def _by_item(grad: Array, packing: Packing | None) -> Tensor:
    if packing is not None:
        packing.fill_padding(grad, with_ranks=False)
        grad = packing.unpack(grad)
    return torch.from_numpy(grad)


def _sortable(keys: Tensor) -> Array:
    """Finite floats in the keys' order. They are float32, which sorts fastest, if that will do."""
    if keys.is_complex():
        raise TypeError(f"Complex numbers have no order, but the keys are {keys.dtype}.")
    given = array_of(keys.float() if keys.itemsize < 4 else keys)
    with np.errstate(over="ignore", invalid="ignore"):
        for dtype in (np.float32, np.float64):
            floats = given.astype(dtype, copy=False)
            is_exact = floats is given or (floats.astype(given.dtype) == given).all()
            if is_exact and np.isfinite(floats).all():
                return floats
    return np.unique(given, return_inverse=True)[1].reshape(given.shape).astype(np.float64)
