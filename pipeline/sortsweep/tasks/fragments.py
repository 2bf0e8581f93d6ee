"""The shuffled tiles of one image."""

import math

import torch
from torch import Tensor

from sortsweep.tasks.task import Batch, Pool, Task
from sortsweep.trial import Arrays


class Fragments(Task):
    """A sequence is an image cut into 2×2 or 3×3 tiles. A key is the tile's place, row by row."""

    def __init__(self, arrays: Arrays, n: int, device: str | torch.device) -> None:
        super().__init__(arrays, n, device)
        channels, side, _ = arrays["train_items"].shape[1:]
        self._across = math.isqrt(n)
        self._tile = side // self._across
        # For 3×3 this keeps MNIST's top-left 27 pixels and CIFAR-10's central 30.
        self._margin = side % self._across // 2
        self.item_shape = (channels, self._tile, self._tile)
        self.draws = 1 + n
        self._pools = {
            split: pool._replace(items=self._tiles(pool.items))
            for split, pool in self._pools.items()
        }

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        return self._shuffled(pool, draws[:, 0] % len(pool.keys), draws[:, 1:])

    def evaluation_sequences(self, pool: Pool, draws: Tensor, first: int) -> Batch:
        """Every image has its turn before any comes again."""
        turns = torch.arange(first, first + len(draws), device=self.device)
        return self._shuffled(pool, pool.order[turns % len(pool.keys)], draws[:, 1:])

    def _shuffled(self, pool: Pool, images: Tensor, draws: Tensor) -> Batch:
        places = draws.argsort(stable=True)
        tiles = pool.items.index_select(0, places.add(images[:, None], alpha=self.n).flatten())
        return tiles.unflatten(0, places.shape).movedim(-1, 2), places

    def _tiles(self, images: Tensor) -> Tensor:
        """Cut once, with channels last as the scorers want them: a batch is then whole rows."""
        inner = images[:, :, self._margin :, self._margin :]
        tiles = inner.unfold(2, self._tile, self._tile).unfold(3, self._tile, self._tile)
        return tiles.movedim(1, -1).contiguous().flatten(0, 2)
