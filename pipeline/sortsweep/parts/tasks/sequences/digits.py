"""Four-digit numbers made of MNIST digits."""

import torch
from torch import Tensor

from sortsweep.parts.tasks.sequences.source import Batch, Pool, Sequences
from sortsweep.trial import Arrays

_DIGITS = 4


class FourDigits(Sequences):
    """An item is four random digits side by side, and its key is the number that they spell."""

    def __init__(self, arrays: Arrays, n: int, device: str | torch.device) -> None:
        super().__init__(arrays, n, device)
        channels, height, width = arrays["train_items"].shape[1:]
        self.item_shape = (channels, height, _DIGITS * width)
        self.draws = n * _DIGITS
        self._place_values = 10 ** torch.arange(_DIGITS - 1, -1, -1, device=device)

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        chosen = (draws % len(pool.keys)).view(-1, self.n, _DIGITS)
        digits = pool.items.index_select(0, chosen.flatten()).unflatten(0, chosen.shape)
        numbers = digits.movedim(2, 4).flatten(4)
        return numbers, (pool.keys[chosen] * self._place_values).sum(-1)
