"""Projection onto a permutahedron in plain PyTorch: the definition that the kernels are held to.

With z and w both ascending, the projection of z onto the permutahedron of w is z - v, where v is
the isotonic regression of z - w (Blondel et al. 2020). v is constant on blocks of neighbours. On a
block it is centre(z) - centre(w), the centre being the mean (L2) or the log-sum-exp (entropic).

Finding the blocks is discrete. Given the blocks, the projection is a smooth formula, so autograd
has every derivative of it. That formula takes differences within a block *before* it divides by
the strength: z - v as written cancels to nothing when the strength is small.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from sortcore._runtime.precision import widened, widest_float


class Projection(NamedTuple):
    """Which projection to take of a list, against the grid (1, ..., n).

    Attributes:
        strength: Divides z.
        entropic: Use the entropic regulariser. Ranks are then projected as logarithms.
        sorts: z is the grid and w the list, which gives one value a position.
            Otherwise z is the list and w the grid, which gives one value an item.
        k: If not 0, the grid is (0, ..., 0, 1, ..., 1) with k ones. For L2 ranks only.
    """

    strength: float | Tensor
    entropic: bool
    sorts: bool
    k: int = 0

    def grid(self, like: Tensor) -> Tensor:
        """The grid, (n,), for lists of shape (batch, n)."""
        n = like.shape[1]
        positions = torch.arange(1, n + 1, dtype=widest_float(like.device), device=like.device)
        if self.k:
            return (positions - (n - self.k)).clamp(0, 1)
        return positions.log() if self.entropic and not self.sorts else positions


def find_blocks(ascending: Tensor, projection: Projection) -> Tensor:
    """True at the last position of each block, for sorted lists of shape (batch, n).

    Each round pools all adjacent violators at once, until none is left.
    """
    ends = torch.ones_like(ascending, dtype=torch.bool)
    while True:
        _, z_top, w_top, level = _relative_to_tops(ascending, ends, projection)
        rise = z_top.diff() / projection.strength - w_top.diff() + level.diff()
        violators = ends & pad(rise < 0, (0, 1))
        if not violators.any():
            return ends
        ends = ends & ~violators


def project_blocks(x: Tensor, order: Tensor, ends: Tensor, projection: Projection) -> Tensor:
    """Project the lists x, (batch, n), given their ascending order and the ends of their blocks."""
    dz, _, w_top, level = _relative_to_tops(x.gather(-1, order), ends, projection)
    result = (dz - level) + w_top
    if projection.sorts:
        return result.to(x.dtype)
    if projection.entropic:
        result = result.exp()
    return torch.zeros_like(x).scatter(-1, order, result.to(x.dtype))


def _relative_to_tops(
    ascending: Tensor, ends: Tensor, projection: Projection
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """At each position: dz, its block's largest z and w, and centre(dz) - centre(dw).

    Here dz = (z - largest z) / strength, and dw = w - largest w.
    """
    lists = widened(ascending)
    grids = projection.grid(lists).expand_as(lists)
    z, w = (grids, lists) if projection.sorts else (lists, grids)
    block = ends.cumsum(-1) - ends.long()
    zeros = torch.zeros_like(lists)

    def block_sum(terms: Tensor) -> Tensor:
        return zeros.scatter_add(-1, block, terms).gather(-1, block)

    # The tops cancel out of the projection, so they need no gradient.
    z_top, w_top = (block_sum(values.detach().where(ends, zeros)) for values in (z, w))
    dz, dw = (z - z_top) / projection.strength, w - w_top
    if projection.entropic:
        return dz, z_top, w_top, (block_sum(dz.exp()) / block_sum(dw.exp())).log()
    return dz, z_top, w_top, block_sum(dz - dw) / block_sum(zeros + 1)
