"""The true order of lists in which some values are equal."""

import numpy as np
import torch
from torch import Tensor

from sortcore._runtime.execution import is_eager


class Ties:
    """The positions that each item may take when lists (..., n) are put in ascending order.

    Items with equal values share one stretch of positions. Padding comes last, and is not tied.

    Attributes:
        order: The item at each position, with equal ones in the order given.
        first, stop: For each item, its stretch: the positions from ``first`` to ``stop - 1``.
    """

    def __init__(self, values: Tensor, mask: Tensor | None = None, rule: str = "any") -> None:
        """With the rule ``stable``, equal values count as ascending in the order given."""
        n = values.shape[-1]
        ascending, order = values.detach().sort(dim=-1, stable=True)
        positions = torch.arange(n, device=values.device)
        opens = (positions == 0).expand(values.shape)
        if mask is not None:
            is_padding, moves = (~mask).gather(-1, order).sort(dim=-1, stable=True)
            ascending, order = ascending.gather(-1, moves), order.gather(-1, moves)
            opens = opens | is_padding
        self.order = order
        if rule == "stable":
            self.first = order.scatter(-1, order, positions.expand(values.shape))
            self.stop = self.first + 1
            return
        opens = opens | (ascending != ascending.roll(1, -1))
        first = positions.where(opens, 0).cummax(-1).values
        stop = (positions + 1).where(opens.roll(-1, -1), n).flip(-1).cummin(-1).values.flip(-1)
        self.first, self.stop = order.scatter(-1, order, first), order.scatter(-1, order, stop)

    @property
    def size(self) -> Tensor:
        """For each item, how many share its value, itself included."""
        return self.stop - self.first

    def mean_ranks(self, dtype: torch.dtype) -> Tensor:
        """Ranks from 1, shared evenly between equal items."""
        return (self.first + 1 + self.stop).to(dtype) / 2

    def means(self, terms: Tensor) -> Tensor:
        """For each item, the mean of ``terms`` over the items that share its value."""
        sums = torch.zeros_like(terms).scatter_add(-1, self.first, terms)
        return sums.gather(-1, self.first) / self.size

    def allowed(self) -> Tensor:
        """True at ``[..., i, j]`` if item ``i`` may take position ``j``."""
        positions = torch.arange(self.order.shape[-1], device=self.order.device)
        return (self.first[..., None] <= positions) & (positions < self.stop[..., None])


def shared_by_ties(ranks: Tensor, scores: Tensor, mask: Tensor | None) -> Tensor:
    """Ranks with their mean at equal scores. Each keeps its gradient, or they could never part."""
    fixed = ranks.detach()
    return Ties(scores, mask).means(fixed) + (ranks - fixed)


def count_distinct(values: Tensor, mask: Tensor | None) -> Tensor:
    """How many different values each list (batch, n) has, (batch, 1). An empty one counts as 1."""
    values = values.detach()
    if mask is not None:  # The padding repeats a real value.
        values = values.where(mask, values.gather(1, mask.byte().argmax(1, keepdim=True)))
    if values.is_cpu and is_eager(values) and values.dtype != torch.bfloat16:
        ascending = torch.from_numpy(np.sort(values.numpy(force=True)))  # many times as fast
    else:
        ascending = values.sort().values
    return 1 + (ascending[:, 1:] != ascending[:, :-1]).sum(1, keepdim=True)


def rank_errors(ranks: Tensor, keys: Tensor, mask: Tensor | None, ties: str) -> Tensor:
    """How far each rank lies above the true one. It is 0 at padding.

    Items with equal keys get the mean of their errors, which is 0 exactly when they hold their
    stretch of ranks in some order. Pulling each to the middle would pull their scores together.
    """
    true = Ties(keys, mask, ties)
    errors = ranks - true.mean_ranks(ranks.dtype)
    if ties == "stable":
        return errors if mask is None else errors.where(mask, 0)
    if mask is None:
        return true.means(errors).where(true.size < keys.shape[1], 0)
    return true.means(errors).where(mask & (true.size < mask.sum(1, keepdim=True)), 0)
