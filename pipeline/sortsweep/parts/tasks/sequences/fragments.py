"""The shuffled tiles of one image."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortcore._runtime.cpu import kernel
from sortcore._runtime.execution import has_cpu_kernels
from sortsweep.parts.tasks.sequences.source import Batch, Pool, Sequences
from sortsweep.trial import Arrays


@kernel
def _draw_tiles(
    stored: NDArray[np.uint8], draws: NDArray[Any], tiles: NDArray[Any], places: NDArray[Any]
) -> None:
    count, n = places.shape
    for row in range(count):
        first = draws[row, 0] % (len(stored) // n) * n
        for place in range(n):
            slot, draw = 0, draws[row, 1 + place]
            for other in range(n):
                rival = draws[row, 1 + other]
                slot += rival < draw or (rival == draw and other < place)
            places[row, slot] = place
            pixels, tile = stored[first + place].ravel(), tiles[row, slot].ravel()
            for index in range(len(pixels)):
                tile[index] = np.float32(pixels[index]) / np.float32(255)


class Fragments(Sequences):
    """A sequence is an image cut into a square grid. A key is a tile's place, row by row."""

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

    def _train_batch(self, pool: Pool, draws: Tensor) -> Batch:
        """Once a step has emptied a CPU's caches, a kernel costs less than ten small operators."""
        if not has_cpu_kernels(draws) or pool.items.dtype != torch.uint8:
            return super()._train_batch(pool, draws)
        stored, shape = pool.items.numpy(), (len(draws), self.n)
        tiles, places = np.empty(shape + stored.shape[1:], np.float32), np.empty(shape, np.int64)
        _draw_tiles(stored, draws.numpy(), tiles, places)
        return torch.from_numpy(tiles.transpose(0, 1, 4, 2, 3)), torch.from_numpy(places)

    def _shuffled(self, pool: Pool, images: Tensor, draws: Tensor) -> Batch:
        places = draws.argsort(stable=True)
        tiles = pool.items.index_select(0, places.add(images[:, None], alpha=self.n).flatten())
        return tiles.unflatten(0, places.shape).movedim(-1, 2), places

    def _tiles(self, images: Tensor) -> Tensor:
        """Cut once, with channels last as the scorers want them: a batch is then whole rows."""
        kept = slice(self._margin, self._margin + self._across * self._tile)
        inner = images[:, :, kept, kept]
        tiles = inner.unfold(2, self._tile, self._tile).unfold(3, self._tile, self._tile)
        return tiles.movedim(1, -1).contiguous().flatten(0, 2)
