"""The results of the hard sort for lists (batch, n). Equal scores keep their order."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from sortcore._lists.padding import real_positions, without_padding


def exact_order(x: Tensor, mask: Tensor | None) -> Tensor:
    """The item at each position."""
    order = without_padding(x.detach(), mask).argsort(dim=1, stable=True)
    if mask is None:
        return order
    return order.gather(1, (~mask).gather(1, order).argsort(dim=1, stable=True))


def with_exact_values(compute: Callable[[Tensor], Tensor], exact: Tensor, rows: Tensor) -> Tensor:
    """The exact result, with the gradient of the soft one that ``compute`` gives."""
    soft = compute(rows)
    return exact + (soft - soft.detach()).nan_to_num(0.0)


def exact_output(output: str, x: Tensor, mask: Tensor | None, k: int | Tensor) -> Tensor:
    x = x.detach()
    if output == "topk_weights":
        return _top(x, mask, k)
    order = exact_order(x, mask)
    if output == "sort":
        return without_padding(x.gather(1, order), None if mask is None else real_positions(mask))
    positions = torch.arange(x.shape[1], device=x.device)
    places = order.scatter(1, order, positions.expand_as(order))
    if output == "rank":
        return (places + 1).to(x.dtype)
    if output == "columns":
        return without_padding(
            places[:, :, None] == positions[:k], None if mask is None else mask[:, :, None]
        ).to(x.dtype)
    return (places[:, :, None] == positions).to(x.dtype)


def _top(x: Tensor, mask: Tensor | None, k: int | Tensor) -> Tensor:
    """With a fractional k, the last item that is chosen has that fraction."""
    x, n = without_padding(x, mask, -math.inf), x.shape[1]
    if isinstance(k, Tensor):
        k = k.detach()
        last = x.sort().values.gather(1, (n - k.ceil().long()).clamp(0, n - 1))
    else:
        last = x.topk(min(max(k, 1), n), sorted=False).values.amin(1, keepdim=True)
    is_above, is_tied = x > last, x == last if mask is None else (x == last) & mask
    ahead = (is_above | is_tied).sum(1, keepdim=True) - is_tied.cumsum(1)
    return without_padding(is_above + is_tied * (k - ahead).clamp(0, 1), mask).to(x.dtype)
