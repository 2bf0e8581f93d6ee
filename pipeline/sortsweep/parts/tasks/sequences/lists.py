"""Training batches of ranking data."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from sortsweep.data.places import have_order
from sortsweep.parts.tasks.sequences.source import Batch, Pool, Sequences
from sortsweep.trial import Arrays

_ROWS_AT_ONCE, _NUMBERS_AT_ONCE = 2**13, 2**20


class Lists(Sequences):
    """A sequence is up to n different items of a training list that has an order.

    A batch takes lists of about one length, and as many items of each as the shortest has.
    Padding would cost several times as much: most sorters take each length in a call of its own.

    Args:
        keys: The array that gives the keys: "values" or "grades".
    """

    def __init__(
        self, arrays: Arrays, n: int, device: str | torch.device, keys: str = "values"
    ) -> None:
        self._keys = keys
        self._shared: tuple[Tensor, Tensor] | None = None
        super().__init__(arrays, n, device)
        self.ties, self.item_shape = "any", arrays["features"].shape[1:]
        lengths = arrays["train_lengths"]
        ordered = have_order(arrays["values"][arrays["train_rows"]], lengths)
        starts, lengths = (lengths.cumsum() - lengths)[ordered], lengths[ordered]
        by_length = lengths.argsort(kind="stable")
        self._starts, self._lengths = map(self._on_device, (starts[by_length], lengths[by_length]))
        # Within a band, lengths differ by a factor of less than √2, or are all at least n.
        sizes = lengths[by_length]
        bands = np.where(sizes < n, np.frexp(sizes**2)[1], np.iinfo(np.int32).max)
        first, stop = (np.searchsorted(bands, bands, side) for side in ("left", "right"))
        self._band_first, self._band_size = map(self._on_device, (first, stop - first))
        self.draws = 3 + 2 * min(n, int(lengths.max()))

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        # A random list gives the band, so every list is as likely as any other.
        pivot = draws[0, 0] % len(self._starts)
        chosen = self._band_first[pivot] + draws[:, 1:2] % self._band_size[pivot]
        lengths = self._lengths[chosen]
        width = min(self.n, int(lengths.min()))
        # As in WholeItems: sorted draws, spread apart and rotated, all differ.
        spread = (draws[:, 3 : 3 + width] % (lengths - width + 1)).sort().values
        spread += torch.arange(width, device=self.device)
        # A file is often sorted by value, and a sorting network's gradient depends on the order.
        places = (spread.gather(1, draws[:, -width:].argsort()) + draws[:, 2:3]) % lengths
        rows = pool.order[self._starts[chosen] + places]
        return pool.items.index_select(0, rows.flatten()).unflatten(0, rows.shape), pool.keys[rows]

    def rows_of(self, split: str) -> Iterator[Tensor]:
        """The features of all the split's rows, list by list, a few megabytes at a time."""
        pool = self._pools[split]
        at_once = min(_ROWS_AT_ONCE, 1 + _NUMBERS_AT_ONCE // self.item_shape[0])
        return (pool.items.index_select(0, rows) for rows in pool.order.split(at_once))

    def _pool(self, arrays: Arrays, split: str) -> Pool:
        """The splits share all rows. A split's `order` holds its own, list by list."""
        if self._shared is None:
            self._shared = self._on_device(arrays["features"]), self._on_device(arrays[self._keys])
        return Pool(split, *self._shared, self._on_device(arrays[f"{split}_rows"]))
