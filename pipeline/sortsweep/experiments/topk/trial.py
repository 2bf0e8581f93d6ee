"""One run of the kind `topk`."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import sortcore
from sortcore.scorers.layers import Convolutions, Embedding
from sortsweep.experiments.measuring import fastest, own_clock
from sortsweep.experiments.topk.kind import CLASSES
from sortsweep.parts.methods import method_of
from sortsweep.parts.tasks.sequences.source import Batch, Pool, Sequences
from sortsweep.settings.values import Settings
from sortsweep.training.evaluation import score_split
from sortsweep.training.learner import BaseLearner
from sortsweep.training.probe import time_step
from sortsweep.training.trainer import fit
from sortsweep.trial import Arrays, Context, Result

_CHANNELS, _HIDDEN = (64, 128, 256), 512
_TIMING_SECONDS = 0.1


class Images(Sequences):
    """Sequences of one image, whose key is its class."""

    pixel_range = (-1.0, 1.0)
    draws = 1

    def __init__(self, arrays: Arrays, device: str) -> None:
        super().__init__(arrays, 1, device)
        self.item_shape = arrays["train_items"].shape[1:]

    def sequences(self, pool: Pool, draws: Tensor) -> Batch:
        chosen = draws[:, 0] % len(pool.keys)
        return pool.items.index_select(0, chosen)[:, None], pool.keys[chosen]

    def evaluation_batches(self, split: str, count: int, batch_size: int = 100) -> Iterator[Batch]:
        """Each image once."""
        pool = self._pools[split]
        for rows in torch.arange(count, device=self.device).split(batch_size):
            items, classes = self.sequences(pool, rows[:, None])
            yield self._scaled(items), classes


def build_network(item_shape: tuple[int, ...], width: float) -> nn.Module:
    *channels, hidden = (max(round(size * width), 1) for size in (*_CHANNELS, _HIDDEN))
    return nn.Sequential(
        nn.Flatten(0, 1),
        Embedding(item_shape, Convolutions(tuple(channels), kernel_size=3), hidden),
        # It keeps the scores from drifting out to where the logistic function is flat.
        nn.BatchNorm1d(hidden),
        nn.ReLU(),
        nn.Linear(hidden, CLASSES),
    )


def topk_accuracy(scores: Tensor, classes: Tensor, k: int) -> float:
    """In percent. A class that ties with the true one counts as ahead of it."""
    places = (scores >= scores.gather(1, classes[:, None])).sum(1)
    return round(100 * int((places <= k).sum()) / len(classes), 4)


class Classifier(BaseLearner):
    def build(self, arrays: Arrays) -> tuple[Sequences, nn.Module, nn.Module]:
        settings, images = self.settings, Images(arrays, self.device)
        self._counts = {split: len(arrays[f"{split}_keys"]) for split in ("valid", "test")}
        network = build_network(images.item_shape, settings["width"])
        if settings["method"] == "cross_entropy":
            return images, network, nn.Identity()
        self.method = method_of(settings)
        return images, network, self.method.sorter()

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        return self._loss_of_scores(self.scorer(items), keys)

    def validate(self) -> tuple[dict[str, float], float] | None:
        scores, classes = score_split(self.scorer, self.sequences, "valid", self._counts["valid"])
        if not scores.isfinite().all():
            return None
        metrics = self._accuracies(scores, classes, "valid")
        return metrics, metrics["valid_topk"]

    def test(self) -> dict[str, float]:
        scores, classes = score_split(self.scorer, self.sequences, "test", self._counts["test"])
        size = self.settings["batch_size"]
        batch = scores[:size].clone().requires_grad_()

        def loss_alone() -> None:
            self._loss_of_scores(batch, classes[:size]).backward()

        # These steps change the model, which has been scored and copied by now.
        calls = {"step_ms": lambda: self.step(1), "loss_ms": loss_alone}
        clock = own_clock(self.device)
        return self._accuracies(scores, classes, "test") | {
            name: round(1000 * fastest(call, self.device, within=_TIMING_SECONDS, clock=clock), 4)
            for name, call in calls.items()
        }

    def _loss_of_scores(self, scores: Tensor, classes: Tensor) -> Tensor:
        if isinstance(self.sorter, sortcore.Sorter):
            k = self.settings["k"]
            return sortcore.topk_loss(scores, classes, k, sorter=self.sorter, squash="logistic")
        return cross_entropy(scores, classes)

    def _accuracies(self, scores: Tensor, classes: Tensor, split: str) -> dict[str, float]:
        tops = {"top1": 1, "top5": 5, "topk": self.settings["k"]}
        return {f"{split}_{name}": topk_accuracy(scores, classes, k) for name, k in tops.items()}


def run(settings: Settings, arrays: Arrays, context: Context) -> Result:
    return fit(Classifier(settings, arrays, context.device), context)


def seconds_per_step(settings: Settings, arrays: Arrays, device: str) -> float:
    return time_step(Classifier(settings | {"seed": 0}, arrays, device))
