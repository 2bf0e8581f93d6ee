"""What all sources of sequences share: sequences are a function of random integers."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortsweep.data.formats.pictures import read_picture
from sortsweep.data.splits import TIES
from sortsweep.errors import UserError
from sortsweep.trial import Arrays

Batch = tuple[Tensor, Tensor]

_DRAW_BITS = 62  # so many that taking a remainder leaves no bias to speak of
_SEEDS = {"train": 0, "valid": 1, "test": 2}


class Pool(NamedTuple):
    """One split on the device, with a fixed random order of its items."""

    split: str
    items: Tensor
    keys: Tensor
    order: Tensor


class Sequences(ABC):
    """A source of sequences to be ordered.

    A subclass turns rows of random integers into sequences. Training draws them on the device;
    evaluation takes them from a fixed stream, so that every run is scored on the same sequences.

    Attributes:
        item_shape: The shape of one item, channels first.
        draws: The number of random integers that one sequence takes.
        pixel_range: What the pixel values 0 and 255 become.
        ties: "any" if equal keys may come in any order. Otherwise "stable", the paper's rule:
            they must stay in the order given.
    """

    item_shape: tuple[int, ...]
    draws: int
    pixel_range: ClassVar[tuple[float, float]] = (0.0, 1.0)

    def __init__(self, arrays: Arrays, n: int, device: str | torch.device) -> None:
        self.n = n
        self.ties = "any" if TIES in arrays else "stable"
        self.device = torch.device(device)
        self._pools = {split: self._pool(arrays, split) for split in _SEEDS}

    @abstractmethod
    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        """Items as stored (size, n, *item_shape) and keys (size, n), from draws (size, draws)."""

    def evaluation_sequences(self, pool: Pool, draws: Tensor, first: int) -> Batch:
        """As `sequences`, for the evaluation sequences from number `first` on."""
        return self.sequences(pool, draws)

    def train_batch(self, size: int, generator: torch.Generator) -> Batch:
        """Float32 items (size, n, *item_shape) and their keys (size, n)."""
        draws = torch.randint(
            1 << _DRAW_BITS, (size, self.draws), generator=generator, device=self.device
        )
        return self._train_batch(self._pools["train"], draws)

    def _train_batch(self, pool: Pool, draws: Tensor) -> Batch:
        items, keys = self.sequences(pool, draws)
        return self._scaled(items), keys

    def evaluation_batches(self, split: str, count: int, batch_size: int = 100) -> Iterator[Batch]:
        """The first `count` of the split's fixed sequences, whatever the device or batch size."""
        stream = np.random.PCG64([_SEEDS[split], self.n])
        for first in range(0, count, batch_size):
            draws = self._take(stream, min(batch_size, count - first), self.draws)
            items, keys = self.evaluation_sequences(self._pools[split], draws, first)
            yield self._scaled(items), keys

    def pictures(self, items: Tensor) -> NDArray[np.uint8] | None:
        """Items as pixels (..., height, width, channels), or None for feature vectors."""
        if len(self.item_shape) != 3:
            return None
        low, high = self.pixel_range
        pixels = ((items - low) * (255 / (high - low))).round().clamp(0, 255).to(torch.uint8)
        return pixels.movedim(-3, -1).contiguous().cpu().numpy()

    @classmethod
    def read_pictures(
        cls, paths: Sequence[Path], item_shape: tuple[int, ...], white: float | None = None
    ) -> Tensor:
        """Image files as items, of shape (len(paths), *item_shape)."""
        if len(item_shape) != 3:
            raise UserError("This model was trained on feature vectors, and cannot read images.")
        pixels = np.stack([cls.read_pixels(Path(path), item_shape, white) for path in paths])
        return cls._scaled(torch.from_numpy(pixels))

    @classmethod
    def read_pixels(
        cls, path: Path, item_shape: tuple[int, ...], white: float | None
    ) -> NDArray[np.uint8]:
        return read_picture(path, item_shape, white)

    @classmethod
    def _scaled(cls, items: Tensor) -> Tensor:
        if items.dtype != torch.uint8:
            return items
        low, high = cls.pixel_range
        scaled = items.float().div_(255 / (high - low))
        return scaled.add_(low) if low else scaled

    def _pool(self, arrays: Arrays, split: str) -> Pool:
        items, keys = (self._on_device(arrays[f"{split}_{part}"]) for part in ("items", "keys"))
        order = self._take(np.random.PCG64(_SEEDS[split]), len(keys)).argsort(stable=True)
        return Pool(split, items, keys, order)

    def _take(self, stream: np.random.PCG64, *shape: int) -> Tensor:
        # NumPy promises the raw stream, unlike its distributions, in every later version.
        raw = stream.random_raw(shape) >> np.uint64(64 - _DRAW_BITS)
        return self._on_device(raw.astype(np.int64))

    def _on_device(self, array: NDArray[Any]) -> Tensor:
        # On a CPU, trials share the read-only pages. Nothing here writes to them.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            return torch.from_numpy(array).to(self.device)
