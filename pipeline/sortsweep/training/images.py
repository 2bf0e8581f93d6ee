"""Changes to images on their way to a scorer."""

import torch
from torch import Tensor, nn
from torch.nn import functional


def shifted(items: Tensor, most: int, generator: torch.Generator) -> Tensor:
    """Move each image of (batch, n, C, H, W) by up to `most` pixels, repeating its edges."""
    images = items.flatten(0, 1)
    count, _, height, width = images.shape
    padded = functional.pad(images, (most,) * 4, mode="replicate")
    windows = padded.unfold(2, height, 1).unfold(3, width, 1)
    down, across = torch.randint(2 * most + 1, (2, count), generator=generator, device=items.device)
    return windows[torch.arange(count, device=items.device), :, down, across].view_as(items)


class Downscaled(nn.Module):
    """A scorer that sees each `factor` × `factor` block of pixels as their mean."""

    def __init__(self, scorer: nn.Module, factor: int) -> None:
        super().__init__()
        self.scorer, self.factor = scorer, factor

    def forward(self, items: Tensor) -> Tensor:
        small = functional.avg_pool2d(items.flatten(0, 1), self.factor)
        scores: Tensor = self.scorer(small.unflatten(0, items.shape[:2]))
        return scores
