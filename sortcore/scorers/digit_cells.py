"""A scorer for numbers that are written as a row of equally wide digits."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from sortcore._runtime.checks import positive, whole
from sortcore.scorers.convolution import PatchConv2d
from sortcore.scorers.layers import Flatten, Readout, single_items

_CHANNELS = (24, 48, 64)
_HIDDEN = 128
# Adam moves a weight by about its rate a step, and the base must get from 1 to 10 early.
_PLACE_PACE = 5.0
# Training leaves the base near 10, where uneven levels let a digit outweigh the one before it.
_SNAPPED_BASE = 1.5  # a power of the learned one
# How `scores_and_loss` judges a pair. Twice as sharp and in all cells alike, it merged digits.
_SHARPNESS = 30.0  # for each standard deviation of the scores
_DOUBT = 0.01  # the chance that the other item is the one misread
_AT_ONCE = 2**24  # pairs times levels, which keeps long sequences within memory


class DigitCellScorer(nn.Module):
    """One small CNN gives each cell of the image a value, and the values are read as a numeral.

    It is told where the cells are, and that their weights are powers of one base. The base, which
    end counts most, how many kinds of digit there are and what each is worth are learned.

    Args:
        item_shape: (channels, height, width), with a width that `cells` divides.
        levels: A cell's value is a softmax average of this many learned levels, so that all
            images of one digit can get the same. With 0 it is a linear output.
        snap: In evaluation mode, take the likeliest level, since an average of two is never
            right, and enlarge the base, so that the cells compare one after the other.
        depth: The number of convolutions at each of the two smaller sizes of a cell.
        width: Multiplies the channels and the hidden layer.
    """

    def __init__(
        self,
        item_shape: Sequence[int],
        *,
        cells: int = 4,
        levels: int = 32,
        snap: bool = True,
        depth: int = 1,
        width: float = 1.0,
    ) -> None:
        super().__init__()
        self.item_shape, self.cells, self.snap = tuple(item_shape), whole("cells", cells, 1), snap
        if len(item_shape) != 3 or item_shape[2] % cells:
            raise ValueError(
                f"item_shape must be (channels, height, a multiple of {cells}), "
                f"but is {self.item_shape}."
            )
        if whole("levels", levels, 0) == 1:
            raise ValueError("levels must be 0 or at least 2: one level scores all items alike.")
        *channels, hidden = (
            max(4, round(size * positive("width", width))) for size in (*_CHANNELS, _HIDDEN)
        )
        # Normalising the first and largest maps would cost more than computing them.
        layers: list[nn.Module] = [PatchConv2d(item_shape[0], channels[0], 5, 2), nn.ReLU()]
        for inputs, outputs in itertools.pairwise(channels):
            for given, stride in [(inputs, 2)] + [(outputs, 1)] * (whole("depth", depth, 1) - 1):
                convolution = PatchConv2d(given, outputs, 3, stride, bias=False)
                layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU()]
        sides = (item_shape[1], item_shape[2] // cells)
        pixels = math.prod(math.ceil(side / 2 ** len(channels)) for side in sides)
        self.network = nn.Sequential(
            *layers,
            Flatten(),
            nn.Linear(channels[-1] * pixels, hidden, bias=False),
            nn.BatchNorm1d(hidden),
            nn.ReLU(),
            Readout(hidden, levels or 1),
        ).to(memory_format=torch.channels_last)
        self.levels = nn.Parameter(torch.linspace(-1, 1, levels)) if levels else None
        self.log_base = nn.Parameter(torch.zeros(()))

    def place_values(self) -> Tensor:
        """The weight of each cell, from the left. They sum to 1."""
        places = torch.arange(self.cells, device=self.log_base.device)
        return (-_PLACE_PACE * self.log_base * places).softmax(dim=0)

    def forward(self, items: Tensor) -> Tensor:
        """Score (batch, n, *item_shape) as (batch, n)."""
        output, weights = self._read(items), self.place_values()
        if self.levels is None:
            values = output[..., 0]
        elif self.snap and not self.training:
            # The second term keeps a NaN, which the choice would hide.
            values = self.levels[output.argmax(dim=3)] + 0 * output.sum(dim=3)
            weights = weights**_SNAPPED_BASE
        else:
            values = _soft_values(output, self.levels)
        return (values * weights).sum(dim=2)

    def scores_and_loss(self, items: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The scores for training, and a loss to add to a sorter's.

        A digit that is misread with confidence gets no gradient through its score, because the
        softmax is flat there. So this tries every level in each item's weightiest cell, and takes
        the negative log probability of those that would put the item in order with the others.

        Args:
            keys: (batch, n). Only their order is used.
        """
        if self.levels is None:
            raise ValueError("scores_and_loss needs levels, but this scorer has a linear output.")
        if keys.shape != items.shape[:2]:
            raise ValueError(f"keys must be {tuple(items.shape[:2])}, but are {tuple(keys.shape)}.")
        output, weights = self._read(items), self.place_values()
        values = _soft_values(output, self.levels)
        scores = (values * weights).sum(dim=2)
        with torch.no_grad():
            weight, cell = weights.max(dim=0, keepdim=True)
            tried = scores[..., None] + weight * (self.levels - values.index_select(2, cell))
            fits = _log_fits(tried, scores, keys)
            fits -= fits.amax(dim=2, keepdim=True)
        chances = output.index_select(2, cell)[:, :, 0].log_softmax(dim=2)
        return scores, -(chances + fits).logsumexp(dim=2).mean()

    def _read(self, items: Tensor) -> Tensor:
        """The network's output, as (batch, n, cell, level)."""
        images = single_items(items, self.item_shape)
        cells = images.unflatten(3, (self.cells, -1)).movedim(3, 1).flatten(0, 1)
        output: Tensor = self.network(cells)
        return output.view(*items.shape[:2], self.cells, output.shape[1])


def _soft_values(output: Tensor, levels: Tensor) -> Tensor:
    # A matrix product would be rounded by autocast.
    return (output.softmax(dim=3) * levels).sum(dim=3)


def _log_fits(tried: Tensor, scores: Tensor, keys: Tensor) -> Tensor:
    """For each tried score (batch, n, level), the log chance that it is in order with the rest."""
    sharpness = _SHARPNESS / scores.std(correction=0).clamp(min=1e-6)
    fits, own = torch.zeros_like(tried), keys[:, :, None, None]
    others = max(1, _AT_ONCE // max(1, tried.numel()))
    parts = (each[:, None, :, None].split(others, dim=2) for each in (scores, keys))
    for theirs, other in zip(*parts, strict=True):
        leads = (tried[:, :, None] - theirs) * sharpness  # (batch, item, other, level)
        in_order = _DOUBT + (1 - 2 * _DOUBT) * leads.where(own > other, -leads).sigmoid()
        fits += in_order.log().where(own != other, 0).sum(dim=2)
    return fits
