"""The layers that turn one item into a vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from sortcore._runtime.execution import without_autocast
from sortcore.scorers.convolution import PatchConv2d


@dataclass(frozen=True)
class Convolutions:
    """A stack of convolutions, each of which halves the image's sides.

    Attributes:
        channels: Each layer's outputs. For feature vectors these are fully connected layers.
        kernel_size: An odd number. The padding keeps the size.
        pooling: Halve by 2×2 max-pooling, or else by a stride of 2.
    """

    channels: tuple[int, ...] = (32, 64)
    kernel_size: int = 5
    pooling: bool = True


class Flatten(nn.Flatten):
    """Flatten in the order of channels-last memory, which copies nothing."""

    def forward(self, input: Tensor) -> Tensor:
        return input.permute(0, 2, 3, 1).flatten(1)


class Readout(nn.Linear):
    """A last layer that ignores autocast: half precision would round many scores into ties."""

    def forward(self, input: Tensor) -> Tensor:
        with without_autocast(input):
            return super().forward(input.to(self.weight.dtype))


class Embedding(nn.Sequential):
    """Maps (items, *item_shape) to (items, size). The last layer is linear."""

    def __init__(self, item_shape: Sequence[int], convolutions: Convolutions, size: int) -> None:
        if len(item_shape) == 3:
            layers, features = _image_layers(item_shape, convolutions)
        elif len(item_shape) == 1:
            layers, features = _vector_layers(item_shape[0], convolutions.channels)
        else:
            raise ValueError(
                "item_shape must be (channels, height, width) or (features,), "
                f"but is {tuple(item_shape)}."
            )
        super().__init__(*layers, nn.Linear(features, size))
        self.item_shape = tuple(item_shape)
        self.to(memory_format=torch.channels_last)

    def forward(self, input: Tensor) -> Tensor:
        if input.dim() == 4:
            input = input.contiguous(memory_format=torch.channels_last)
        embedded: Tensor = super().forward(input)
        return embedded


def single_items(items: Tensor, item_shape: tuple[int, ...]) -> Tensor:
    """(batch, n, *item_shape) as (batch · n, *item_shape)."""
    if items.shape[2:] != item_shape:
        raise ValueError(
            f"items must have the shape (batch, n, {', '.join(map(str, item_shape))}), "
            f"but have {tuple(items.shape)}."
        )
    return items.flatten(0, 1)


def _image_layers(shape: Sequence[int], stack: Convolutions) -> tuple[list[nn.Module], int]:
    inputs, height, width = shape
    layers: list[nn.Module] = []
    for outputs in stack.channels:
        if stack.pooling:
            layers.append(nn.Conv2d(inputs, outputs, stack.kernel_size, 1, stack.kernel_size // 2))
            # Pooling commutes with ReLU. Doing it first leaves ReLU a quarter of the work.
            window = min(2, height), min(2, width)
            layers.append(nn.MaxPool2d(2 if window == (2, 2) else window))
            height, width = height // window[0], width // window[1]
        else:
            layers.append(PatchConv2d(inputs, outputs, stack.kernel_size, 2))
            height, width = (height + 1) // 2, (width + 1) // 2
        layers.append(nn.ReLU())
        inputs = outputs
    return [*layers, Flatten()], inputs * height * width


def _vector_layers(inputs: int, sizes: Sequence[int]) -> tuple[list[nn.Module], int]:
    layers: list[nn.Module] = []
    for outputs in sizes:
        layers += [nn.Linear(inputs, outputs), nn.ReLU()]
        inputs = outputs
    return layers, inputs
