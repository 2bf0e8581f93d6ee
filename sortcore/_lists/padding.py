"""Keeps the padding of masked lists (batch, n) out of a result."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._runtime.precision import widened


def without_padding(rows: Tensor, mask: Tensor | None, filler: float = 0) -> Tensor:
    """``rows`` with ``filler`` in place of the padding."""
    return rows if mask is None else rows.masked_fill(~mask, filler)


def lengths(rows: Tensor, mask: Tensor | None) -> Tensor | int:
    """The number of real items in each list, (batch, 1), as a divisor: at least 1."""
    return rows.shape[1] if mask is None else mask.sum(1, keepdim=True).clamp(min=1)


def on_top(rows: Tensor, mask: Tensor | None) -> Tensor:
    """``rows`` with the padding at the value of each list's largest real item."""
    if mask is None:
        return rows
    return rows.where(
        mask,
        without_padding(rows.detach(), mask, -math.inf)
        .amax(1, keepdim=True)
        .nan_to_num(neginf=0.0),
    )


def set_apart(rows: Tensor, mask: Tensor, gap: float | Tensor, *, above: bool = True) -> Tensor:
    """``rows`` with the padding in its own order beyond the real items, over ``gap`` apart."""
    rows = widened(rows).where(mask, 0)
    size = rows.detach().abs().amax(1, keepdim=True)
    far = (size + (size + gap) * (~mask).cumsum(1)).detach()
    return rows.where(mask, far if above else -far)


def with_padding_apart(
    function: Callable[[Tensor], Tensor], output: str, x: Tensor, mask: Tensor | None, gap: Any
) -> Tensor:
    """The output of a sorter whose items do not affect each other across ``gap``."""
    if mask is None:
        return function(x).to(x.dtype)
    result = function(set_apart(x, mask, gap, above=output != "topk_weights")).to(x.dtype)
    if output == "rank":
        return result.where(mask, result.detach())
    return result.where(real_positions(mask) if output == "sort" else mask, 0)


def real_positions(mask: Tensor) -> Tensor:
    """True at the first positions of each list, which its real items take."""
    return torch.arange(mask.shape[1], device=mask.device) < mask.sum(1, keepdim=True)


class LengthGroups:
    """The lists of a (batch, n) mask, grouped by their number of real items."""

    def __init__(self, mask: Tensor) -> None:
        self._n = mask.shape[1]
        lengths, self._list_order = mask.sum(dim=1).sort(stable=True)
        self._item_order = (~mask).argsort(dim=1, stable=True)
        distinct, counts = lengths.unique_consecutive(return_counts=True)
        self._lengths: list[int] = distinct.tolist()
        self._counts: list[int] = counts.tolist()

    def split(self, rows: Tensor) -> list[Tensor]:
        """The real items of ``rows``, as one (lists, length) tensor for each length."""
        packed = rows.gather(1, self._item_order)[self._list_order].split(self._counts)
        return [group[:, :length] for group, length in zip(packed, self._lengths, strict=True)]

    def join(self, results: list[Tensor], output: str, k: int = 0) -> Tensor:
        """Undo ``split`` on the groups' results, with padding in the last positions."""
        joined = torch.cat([self._padded(result, output, k) for result in results])
        joined = joined[self._list_order.argsort()]
        if output in ("sort", "loss"):  # The others are indexed by item.
            return joined
        lists = torch.arange(len(joined), device=joined.device)[:, None]
        return joined[lists, self._item_order.argsort(dim=1)]

    def _padded(self, result: Tensor, output: str, k: int) -> Tensor:
        if output == "loss":
            return result
        length = result.shape[1]
        missing = self._n - length
        positions = torch.arange(1, self._n + 1, device=result.device)
        if output == "permutation":
            return pad(result, (0, missing, 0, missing)) + torch.diag(positions > length)
        if output == "columns":
            return pad(result, (0, k - result.shape[2], 0, missing))
        if output == "rank":
            return pad(result, (0, missing)) + positions * (positions > length)
        return pad(result, (0, missing))
