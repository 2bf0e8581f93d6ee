"""Street View house numbers."""

from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from sortsweep.data.formats.pictures import picture_info, read_picture
from sortsweep.parts.tasks.sequences.items import WholeItems
from sortsweep.parts.tasks.sequences.source import Batch, Pool
from sortsweep.trial import Arrays

_STORED, _SIDE = 64, 54
_CENTRE = (_STORED - _SIDE) // 2


class HouseNumbers(WholeItems):
    """An item is 54×54 pixels of a house number: a random part in training, else the centre."""

    pixel_range = (-1.0, 1.0)  # mean and deviation 0.5

    def __init__(self, arrays: Arrays, n: int, device: str | torch.device) -> None:
        super().__init__(arrays, n, device)
        self.item_shape = (3, _SIDE, _SIDE)
        self.draws += 2 * n

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        top, left = (draws[:, -2 * self.n :] % (_STORED - _SIDE + 1)).chunk(2, dim=1)
        return self._cropped(pool, self.choose(pool, draws), top, left)

    def evaluation_sequences(self, pool: Pool, draws: Tensor, first: int) -> Batch:
        chosen = self.choose(pool, draws)
        centre = torch.full_like(chosen, _CENTRE)
        return self._cropped(pool, chosen, centre, centre)

    @classmethod
    def read_pixels(
        cls, path: Path, item_shape: tuple[int, ...], white: float | None
    ) -> NDArray[np.uint8]:
        """A 54×54 file is an item already. Any other is taken as the digits with their margin."""
        if picture_info(path).shape[1:] == (_SIDE, _SIDE):
            return read_picture(path, item_shape, white)
        return read_picture(path, (3, _STORED, _STORED), white)[
            :, _CENTRE:-_CENTRE, _CENTRE:-_CENTRE
        ]

    def _cropped(self, pool: Pool, chosen: Tensor, top: Tensor, left: Tensor) -> Batch:
        windows = pool.items.unfold(2, _SIDE, 1).unfold(3, _SIDE, 1)  # a view of every crop
        return windows[chosen, :, top, left], pool.keys[chosen]
