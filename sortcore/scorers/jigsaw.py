"""A scorer for the shuffled tiles of one image."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sortcore._runtime.checks import positive, whole
from sortcore._runtime.execution import without_autocast
from sortcore.scorers.layers import Readout, single_items

_EMBEDDING, _HEADS = 64, 2
_STRIP = 2  # rows of pixels along an edge
_EDGE_FEATURES = 32
_SINKHORN_ROUNDS = 2
_MOST_UNAIDED = 16  # tiles. With more, random edges solve no puzzle, so nothing is learned.
_LEAST_FIT = 1e-4  # no single edge can rule a place out

# The sequences of a batch are the last axis of every table below: softmax is slow along a short
# last axis. Beliefs are logarithms, of shape (tile, place, batch).


class JigsawScorer(nn.Module):
    """Scores a tile by the place, counted row by row, where it is likely to lie.

    It is told that the n items are the tiles of a square grid, one in each place, and that
    neighbours meet along an edge. A small Transformer guesses each tile's place from its content,
    a learned distance says which edges fit, and belief propagation on the grid joins the two.
    On grids beyond 4×4, the distance starts from the guess that colours continue across an edge.

    Args:
        item_shape: (channels, side, side).
        n: The number of tiles, a square.
        rounds: Of belief propagation. With 0 the edges are not used.
        snap: In evaluation mode, give each tile a whole place of its own, the surest tile first.
            Otherwise the score is the expected place, and identical tiles get the same.
        width: Multiplies the Transformer's size.
    """

    moves: Tensor

    def __init__(
        self,
        item_shape: Sequence[int],
        n: int,
        *,
        rounds: int = 6,
        snap: bool = True,
        width: float = 1.0,
    ) -> None:
        super().__init__()
        self.item_shape, self.n, self.snap = tuple(item_shape), whole("n", n, 4), snap
        if len(item_shape) != 3 or not item_shape[1] == item_shape[2] >= _STRIP:
            raise ValueError(
                f"item_shape must be (channels, side, side), with a side of at least {_STRIP}, "
                f"but is {self.item_shape}."
            )
        if math.isqrt(n) ** 2 != n:
            raise ValueError(f"n must be a square number, but is {n}.")
        size = _HEADS * max(2, round(_EMBEDDING * positive("width", width) / _HEADS))
        self.embedding = nn.Sequential(
            nn.Linear(math.prod(item_shape), 2 * size), nn.ReLU(), nn.Linear(2 * size, size)
        )
        self.context = nn.TransformerEncoderLayer(
            size, _HEADS, 2 * size, dropout=0.0, batch_first=True, norm_first=True
        )
        self.head = nn.Sequential(nn.LayerNorm(size), Readout(size, n))
        self.edges = _EdgeFit(item_shape) if whole("rounds", rounds, 0) else None
        if self.edges is not None and n > _MOST_UNAIDED:
            self.edges.expect_smooth_images()
        self.log_gains = nn.Parameter(torch.zeros(rounds))
        self.register_buffer("moves", _moves(math.isqrt(n)), persistent=False)

    def forward(self, items: Tensor) -> Tensor:
        """Score (batch, n, *item_shape) as (batch, n)."""
        pixels = single_items(items, self.item_shape).movedim(1, -1).flatten(1)
        if items.shape[1] != self.n:
            raise ValueError(f"This scorer orders {self.n} tiles, but was given {items.shape[1]}.")
        tokens = self.embedding(4 * pixels - 2).unflatten(0, items.shape[:2]).to(items.dtype)
        with without_autocast(tokens):
            guesses = self.head(self.context(tokens)).movedim(0, -1).contiguous()
            beliefs = _one_tile_a_place(guesses)
            if self.edges is not None:
                beliefs = self._propagate(guesses, beliefs, self.edges(items))
        places = torch.arange(self.n, device=items.device)
        expected = (beliefs.exp() * places[:, None]).sum(dim=1).T
        # The second term keeps a NaN, which the choice would hide.
        return _assign(beliefs) + 0 * expected if self.snap and not self.training else expected

    def _propagate(self, guesses: Tensor, beliefs: Tensor, fits: Tensor) -> Tensor:
        """Each place tells its neighbours which tiles would fit there, given its own beliefs."""
        messages = torch.zeros_like(fits)  # (side, batch, tile, place)
        for gain in self.log_gains.exp():
            # What a place sends to one side leaves out what it heard from there.
            own = (beliefs - messages.roll(2, dims=0).movedim(1, -1)).softmax(dim=1)
            sent = (fits @ own.movedim(-1, 1)).log()
            messages = (sent.flatten(1, 2) @ self.moves).view_as(messages)
            beliefs = _one_tile_a_place(gain * (guesses + messages.sum(dim=0).movedim(0, -1)))
        return beliefs


class _EdgeFit(nn.Module):
    """How well tile j continues tile i to its right, below, left and above: (4, batch, i, j)."""

    def __init__(self, item_shape: Sequence[int]) -> None:
        super().__init__()
        self.features = nn.Linear(item_shape[0] * item_shape[1] * _STRIP, _EDGE_FEATURES, False)
        self.log_scales = nn.Parameter(torch.zeros(_EDGE_FEATURES))
        self.log_weights = nn.Parameter(torch.zeros(_EDGE_FEATURES))
        self.log_gain = nn.Parameter(torch.zeros(()))

    @torch.no_grad()
    def expect_smooth_images(self) -> None:
        """Start by comparing the colours that two tiles extrapolate to the line between them."""
        weights = self.features.weight.view(_EDGE_FEATURES, -1, _STRIP)
        weights.copy_(4 * weights[..., :1] * weights.new_tensor([1.5, -0.5]))

    def forward(self, tiles: Tensor) -> Tensor:
        # All four strips read from the edge inwards, so that one layer serves them all.
        ends = [view[..., -_STRIP:].flip(-1) for view in (tiles, tiles.mT)]
        starts = [view[..., :_STRIP] for view in (tiles, tiles.mT)]
        features = self.features(torch.stack(ends + starts).flatten(3))
        features = features * (20 * self.log_scales.exp())
        # The logarithm keeps an outline that runs along the cut from outweighing the rest.
        gaps = (features[:2, :, :, None] - features[2:, :, None]).square().log1p()
        costs = (gaps @ self.log_weights.exp() * (4 / _EDGE_FEATURES)).movedim(1, -1).contiguous()
        itself = torch.eye(tiles.shape[1], dtype=torch.bool, device=tiles.device)[..., None]
        fits = (-costs).masked_fill(itself, -math.inf)
        # An edge fits as far as it beats the rivals of both tiles.
        fits = (fits.log_softmax(dim=1) + fits.log_softmax(dim=2)) / 2
        fits = (fits + 2 + self.log_gain).exp() + _LEAST_FIT
        return torch.cat([fits, fits.transpose(1, 2)]).movedim(-1, 1).contiguous()


def _moves(across: int) -> Tensor:
    """[side, q, p] is 1 where place q lies to the right of, below, left of or above place p."""
    same, following = torch.eye(across), torch.ones(across - 1).diag(-1)
    right, below = torch.kron(same, following), torch.kron(following, same)
    return torch.stack([right, below, right.T, below.T])


def _one_tile_a_place(beliefs: Tensor) -> Tensor:
    beliefs = beliefs.log_softmax(dim=1)
    for _ in range(_SINKHORN_ROUNDS):
        beliefs = beliefs.log_softmax(dim=0).log_softmax(dim=1)
    return beliefs


def _assign(beliefs: Tensor) -> Tensor:
    """A place for each tile, (batch, n), by taking the surest pair that is still free."""
    n = len(beliefs)
    numbers = torch.arange(n, device=beliefs.device)
    free = beliefs.detach().movedim(-1, 0)
    places = torch.zeros_like(free[..., 0])
    for _ in range(n):
        surest = free.flatten(1).argmax(dim=1, keepdim=True)
        is_tile, is_place = numbers == surest // n, numbers == surest % n
        places = places + is_tile * (surest % n)
        free = free.masked_fill(is_tile[:, :, None] | is_place[:, None], -math.inf)
    return places
