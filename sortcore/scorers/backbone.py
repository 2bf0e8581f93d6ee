"""A scorer on top of an existing image network."""

from collections.abc import Sequence
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from sortcore.scorers.layers import Readout, single_items


class BackboneScorer(nn.Module):
    """A small head on the features of an image network, which is frozen or fine-tuned.

    The backbone stays in evaluation mode either way. Its batch normalisation then keeps the
    statistics that it came with, and a score never depends on the rest of the batch.

    Args:
        item_shape: (1 or 3, height, width). Grey images are repeated to three channels.
        backbone: Maps (images, 3, height, width) to (images, features).
        frozen: Train the head only.
        from_scratch: The backbone is untrained, so it has no statistics to keep: unless it is
            frozen, let it follow `train()`.
        size: Resize images to this (height, width) first.
        mean, std: For each channel, what the backbone wants subtracted and divided by.
    """

    mean: Tensor
    std: Tensor

    def __init__(
        self,
        item_shape: Sequence[int],
        backbone: nn.Module,
        *,
        frozen: bool = True,
        from_scratch: bool = False,
        hidden: int = 64,
        size: tuple[int, int] | None = None,
        mean: Sequence[float] = (0.485, 0.456, 0.406),
        std: Sequence[float] = (0.229, 0.224, 0.225),
    ) -> None:
        super().__init__()
        if len(item_shape) != 3 or item_shape[0] not in (1, 3):
            raise ValueError(
                f"item_shape must be (1 or 3, height, width), but is {tuple(item_shape)}."
            )
        self.item_shape = tuple(item_shape)
        self.size = size
        self._backbone_learns_statistics = from_scratch and not frozen
        self.register_buffer("mean", torch.tensor(mean).view(3, 1, 1))
        self.register_buffer("std", torch.tensor(std).view(3, 1, 1))
        self.backbone = backbone.requires_grad_(not frozen).eval()
        self.backbone.to(memory_format=torch.channels_last)
        with torch.no_grad():
            features = self._features(torch.zeros(1, *item_shape)).shape[1]
        self.head = nn.Sequential(
            nn.LayerNorm(features), nn.Linear(features, hidden), nn.ReLU(), Readout(hidden, 1)
        )
        self.train()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.backbone.train(mode and self._backbone_learns_statistics)
        return self

    def forward(self, items: Tensor) -> Tensor:
        """Score (batch, n, *item_shape) as (batch, n)."""
        scores: Tensor = self.head(self._features(single_items(items, self.item_shape)))
        return scores.view(items.shape[:2])

    def _features(self, images: Tensor) -> Tensor:
        if self.size is not None and images.shape[2:] != self.size:
            images = functional.interpolate(images, self.size, mode="bilinear", antialias=True)
        images = ((images - self.mean) / self.std).contiguous(memory_format=torch.channels_last)
        features: Tensor = self.backbone(images)
        return features.flatten(1)
