"""Whole images or feature vectors, ordered by their values."""

import torch
from torch import Tensor

from sortsweep.errors import UserError
from sortsweep.parts.tasks.sequences.source import Batch, Pool, Sequences
from sortsweep.trial import Arrays


class WholeItems(Sequences):
    """A sequence is n different items of one split."""

    def __init__(self, arrays: Arrays, n: int, device: str | torch.device) -> None:
        super().__init__(arrays, n, device)
        for pool in self._pools.values():
            if len(pool.keys) < n:
                raise UserError(f"n is {n}, but the {pool.split} split has {len(pool.keys)} items.")
        self.item_shape = arrays["train_items"].shape[1:]
        self.draws = 2 * n + 1

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        chosen = self.choose(pool, draws)
        items = pool.items.index_select(0, chosen.flatten()).unflatten(0, chosen.shape)
        return items, pool.keys[chosen]

    def choose(self, pool: Pool, draws: Tensor) -> Tensor:
        """Indices (size, n) with no repeat in a row, at a cost that the pool's size leaves alone.

        A repeated item would be a pair that any scorer gets right.
        """
        n, count = self.n, len(pool.keys)
        # Sorted draws from a shorter range, spread apart by 0 ... n - 1, all differ.
        spread = (draws[:, :n] % (count - n + 1)).sort().values + torch.arange(
            n, device=self.device
        )
        shuffled = spread.gather(1, draws[:, n : 2 * n].argsort(stable=True))
        # The rotation makes every item equally likely. Neighbours meet less often than others,
        # so they are neighbours in a random order, not in the user's file, which may be sorted.
        return pool.order[(shuffled + draws[:, 2 * n, None]) % count]
