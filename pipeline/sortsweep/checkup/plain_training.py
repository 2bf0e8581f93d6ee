"""A training step as published code writes it, to measure ours against.

It has our models, batches and losses, from stock parts: a batch is stacked from single items,
`diffsort` sorts, and the layers, their memory layout and AdamW have PyTorch's defaults.
"""

import math
import random
from collections.abc import Callable

import diffsort
import torch
from torch import Tensor, nn
from torch.nn import functional

from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

_BLOCK = 4
Sequence = tuple[Tensor, Tensor]


def _fragments(images: Tensor, _labels: Tensor, n: int) -> Sequence:
    image = images[random.randrange(len(images))].float() / 255
    across = math.isqrt(n)
    side, margin = image.shape[-1] // across, image.shape[-1] % across // 2
    places = random.sample(range(n), n)
    corners = [
        (margin + place // across * side, margin + place % across * side) for place in places
    ]
    tiles = [image[:, top : top + side, left : left + side] for top, left in corners]
    return torch.stack(tiles), torch.tensor(places)


def _numbers(images: Tensor, labels: Tensor, n: int) -> Sequence:
    items, keys = [], []
    for _ in range(n):
        chosen = random.choices(range(len(images)), k=4)
        items.append(torch.cat([images[index].float() / 255 for index in chosen], dim=2))
        keys.append(sum(10 ** (3 - at) * int(labels[index]) for at, index in enumerate(chosen)))
    return torch.stack(items), torch.tensor(keys)


class Scorer(nn.Module):
    """Tables 4 and 10 to 13 of the paper."""

    def __init__(self, item_shape: torch.Size, *, is_number: bool, attends: bool) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in ((item_shape[0], 32), (32, 32 if attends else 64)):
            if is_number:
                layers += [nn.Conv2d(inputs, outputs, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)]
            else:
                layers += [nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.ReLU()]
        features = nn.Sequential(*layers)(torch.zeros(1, *item_shape)).numel()
        hidden = 16 if attends else 64
        self.embedding = nn.Sequential(*layers, nn.Flatten(), nn.Linear(features, hidden))
        self.encoder = (
            nn.TransformerEncoderLayer(hidden, 8, batch_first=True) if attends else nn.Identity()
        )
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(hidden, 1))

    def forward(self, items: Tensor) -> Tensor:
        tokens = self.embedding(items.flatten(0, 1)).unflatten(0, items.shape[:2])
        scores: Tensor = self.head(self.encoder(tokens))
        return scores.squeeze(-1)


def _error_free_matrix(network: diffsort.DiffSortNet, wires: Tensor) -> Tensor:
    """`diffsort`'s layers, with each swap exact in the forward pass and soft in the backward."""
    matrix = torch.eye(wires.shape[1], device=wires.device).repeat(len(wires), 1, 1)
    for split_a, split_b, to_min, to_max in network.sorting_network:
        a, b = wires @ split_a.T, wires @ split_b.T
        gap = network.steepness * (b - a)
        tail = 1 / (16 * gap.abs().clamp(min=0.25))
        soft = torch.where(gap.abs() < 0.25, gap + 0.5, torch.where(gap > 0, 1 - tail, tail))
        results = []
        for pair in ((a[:, None], b[:, None]), (matrix @ split_a.T, matrix @ split_b.T)):
            hard_result, soft_result = (
                (keep * pair[0] + (1 - keep) * pair[1]) @ to_min.T
                + ((1 - keep) * pair[0] + keep * pair[1]) @ to_max.T
                for keep in ((gap >= 0).float()[:, None], soft[:, None])
            )
            results.append(hard_result.detach() + (soft_result - soft_result.detach()))
        wires, matrix = results[0][:, 0], results[1]
    return matrix


class PlainLearner:
    """The error-free method with the optimal sigmoid, on the settings of a run."""

    def __init__(self, settings: Settings, arrays: Arrays, device: str) -> None:
        self._device = device
        self.settings, is_number = settings, settings["task"] == "mnist_digits"
        images, labels = (torch.tensor(arrays[f"train_{part}"]) for part in ("items", "keys"))
        draw = _numbers if is_number else _fragments
        self._sequence: Callable[[], Sequence] = lambda: draw(images, labels, settings["n"])
        item_shape = self._sequence()[0].shape[1:]
        self.scorer = Scorer(item_shape, is_number=is_number, attends=settings["scorer"] != "cnn")
        self.scorer.to(device)
        self._network = diffsort.DiffSortNet(
            "odd_even",
            settings["n"],
            device,
            steepness=settings["steepness"],
            distribution="optimal",
        )
        self._optimizer = torch.optim.AdamW(self.scorer.parameters(), lr=settings["lr"])

    def objective(self, scores: Tensor, keys: Tensor, items: Tensor) -> Tensor:
        n = keys.shape[1]
        truth = functional.one_hot(keys.argsort(stable=True), n).mT.float()
        loss = functional.binary_cross_entropy(self._network(scores)[1].clamp(0, 1), truth)
        exact = _error_free_matrix(self._network, scores)
        starts = list(range(0, n - 1, _BLOCK))
        for start, stop in zip(starts, [*starts[1:], n], strict=True):
            ours, true = (
                rows.mT[rows.sum(dim=1) > 0.5].view(len(keys), stop - start, -1)
                @ items[:, start:stop].flatten(2)
                for rows in (exact[:, start:stop], truth[:, start:stop])
            )
            loss = loss + self.settings["hard_weight"] * functional.mse_loss(ours, true)
        return loss

    def batch(self) -> tuple[Tensor, Tensor]:
        sequences = [self._sequence() for _ in range(self.settings["batch_size"])]
        items, keys = (torch.stack(part) for part in zip(*sequences, strict=True))
        return items.to(self._device), keys.to(self._device)

    def step(self) -> None:
        self.learn(*self.batch())

    def learn(self, items: Tensor, keys: Tensor) -> None:
        loss = self.objective(self.scorer(items), keys, items)
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
