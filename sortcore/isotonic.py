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

from sortcore.precision import widened, widest_float


class Projection(NamedTuple):
    """Which projection to take of a list, against the grid (1, ..., n).

    Attributes:
        strength: Divides z.
        entropic: Use the entropic regulariser. Ranks are then projected as logarithms.
        sorts: z is the grid and w the list, which gives one value a position.
            Otherwise z is the list and w the grid, which gives one value an item.
        k: If not 0, the grid is (0, ..., 0, 1, ..., 1) with k ones. For L2 ranks only.
    """

    strength: float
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
    """Pool adjacent violators, all at once in each round, until none is left.

    Args:
        ascending: Sorted lists, (batch, n).

    Returns:
        True at the last position of each block, (batch, n).
    """
    z, w = _operands(ascending, projection)
    ends = torch.ones_like(ascending, dtype=torch.bool)
    while True:
        z_top, z_centre = _centres(z, ends, projection.strength, projection.entropic)
        w_top, w_centre = _centres(w, ends, 1.0, projection.entropic)
        rise = z_top.diff() / projection.strength - w_top.diff() + (z_centre - w_centre).diff()
        violators = ends & pad(rise < 0, (0, 1))
        if not violators.any():
            return ends
        ends = ends & ~violators


def project_blocks(x: Tensor, order: Tensor, ends: Tensor, projection: Projection) -> Tensor:
    """Project the lists x, (batch, n), given their ascending order and the ends of their blocks."""
    z, w = _operands(x.gather(-1, order), projection)
    z_top, z_centre = _centres(z, ends, projection.strength, projection.entropic)
    w_top, w_centre = _centres(w, ends, 1.0, projection.entropic)
    result = ((z - z_top) / projection.strength - z_centre) + w_centre + w_top
    if projection.sorts:
        return result.to(x.dtype)
    if projection.entropic:
        result = result.exp()
    return torch.zeros_like(x).scatter(-1, order, result.to(x.dtype))


def _operands(ascending: Tensor, projection: Projection) -> tuple[Tensor, Tensor]:
    lists = widened(ascending)
    grids = projection.grid(lists).expand_as(lists)
    return (grids, lists) if projection.sorts else (lists, grids)


def _centres(values: Tensor, ends: Tensor, scale: float, entropic: bool) -> tuple[Tensor, Tensor]:
    """At each position, its block's largest value, and the centre of (values - that) / scale."""
    block = ends.cumsum(-1) - ends.long()
    zeros = torch.zeros_like(values)

    def block_sum(terms: Tensor) -> Tensor:
        return zeros.scatter_add(-1, block, terms).gather(-1, block)

    # The top cancels out of the projection, so it needs no gradient.
    top = block_sum(values.detach().where(ends, 0))
    offsets = (values - top) / scale
    if entropic:
        return top, block_sum(offsets.exp()).log()
    return top, block_sum(offsets) / block_sum(torch.ones_like(values))
