"""Changes to images on their way to a scorer."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortsweep.parts.scorers.scorer import HasOwnLoss

_WARP_GAPS = 2  # between the points that move freely, along an image's shorter side


def shifted(items: Tensor, most: int, generator: torch.Generator) -> Tensor:
    """Move each image of (batch, n, C, H, W) by up to `most` pixels, repeating its edges."""
    images = items.flatten(0, 1)
    count, _, height, width = images.shape
    padded = functional.pad(images, (most,) * 4, mode="replicate")
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    down, across = torch.randint(2 * most + 1, (2, count), generator=generator, device=items.device)
    return windows[torch.arange(count, device=items.device), :, down, across].view_as(items)


def warped(items: Tensor, pixels: float, generator: torch.Generator) -> Tensor:
    """Bend each image of (batch, n, C, H, W) smoothly, repeating its edges.

    The points of a coarse grid move at random, with a standard deviation of `pixels`, and the rest
    follow. That turns, stretches and shears each part of a wide image in its own way.
    """
    images = items.flatten(0, 1)
    count, _, *sides = images.shape
    points = [1 + round(_WARP_GAPS * side / min(sides)) for side in sides]
    moves = torch.randn((count, 2, *points), generator=generator, device=items.device)
    moves = functional.interpolate(moves * pixels, sides, mode="bilinear", align_corners=True)
    down, across = (torch.arange(side, device=items.device) + 0.5 for side in sides)
    places = (moves[:, 0] + across) / sides[1], (moves[:, 1] + down[:, None]) / sides[0]
    grid = torch.stack(places, dim=-1) * 2 - 1
    bent = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return bent.view_as(items)


class Downscaled(nn.Module):
    """A scorer that sees each `factor` × `factor` block of pixels as their mean."""

    def __init__(self, scorer: nn.Module, factor: int) -> None:
        super().__init__()
        self.scorer, self.factor = scorer, factor

    def forward(self, items: Tensor) -> Tensor:
        scores: Tensor = self.scorer(self._small(items))
        return scores

    def scores_and_loss(self, items: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        return cast(HasOwnLoss, self.scorer).scores_and_loss(self._small(items), keys)

    def _small(self, items: Tensor) -> Tensor:
        small = functional.avg_pool2d(items.flatten(0, 1), self.factor)
        return small.view(*items.shape[:2], *small.shape[1:])
