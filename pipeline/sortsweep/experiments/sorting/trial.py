"""A scorer and a sorter that learn to order items, built from a run's settings."""

from functools import partial
from typing import cast

from torch import Tensor, nn

import sortcore
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.parts import plugins
from sortsweep.parts.methods import method_of
from sortsweep.parts.scorers import make_scorer, scorer_of
from sortsweep.parts.scorers.scorer import HasOwnLoss
from sortsweep.parts.tasks import task_of
from sortsweep.parts.tasks.lengths import at_length, other_lengths
from sortsweep.parts.tasks.metrics import measure_own
from sortsweep.parts.tasks.sequences.source import Sequences
from sortsweep.settings.values import Settings
from sortsweep.training import graph
from sortsweep.training.evaluation import evaluation_batch_size, score_split
from sortsweep.training.flops import flops_of, parameters_of
from sortsweep.training.images import Downscaled
from sortsweep.training.learner import BaseLearner
from sortsweep.training.precision import products_in
from sortsweep.training.probe import time_step
from sortsweep.training.trainer import fit
from sortsweep.trial import Arrays, Context, Result


def build_scorer(
    settings: Settings, item_shape: tuple[int, ...], arrays: Arrays | None = None
) -> nn.Module:
    """With `arrays` it is ready to train; without, it is ready for trained weights."""
    factor = settings["downscale"]
    seen = (item_shape[0], *(side // factor for side in item_shape[1:]))
    scorer = make_scorer(settings, seen, arrays)
    return scorer if factor == 1 else Downscaled(scorer, factor)


class Learner(BaseLearner):
    sorter: sortcore.Sorter

    def build(self, arrays: Arrays) -> tuple[Sequences, nn.Module, nn.Module]:
        self.task = task_of(self.settings)
        self.method = method_of(self.settings, Sorting.extras(self.settings))
        self._own_weight = scorer_of(self.settings).own_loss_weight
        self._sequences_of = partial(self.task.sequences_type(), arrays, device=self.device)
        sequences = self._sequences_of(self.task.n)
        scorer = build_scorer(self.settings, sequences.item_shape, arrays)
        return sequences, scorer, self.method.sorter()

    def wants_graph(self) -> bool:
        return graph.is_wanted(
            has_plugin=any(r != "metrics" for _, r in plugins.names_in(self.settings))
        )

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        if self._own_weight:
            with products_in(self.recipe.precision, self.device):
                scores, own = cast(HasOwnLoss, self.scorer).scores_and_loss(items, keys)
            return self.objective(scores, keys, items) + self._own_weight * own
        with products_in(self.recipe.precision, self.device):
            scores = self.scorer(items)
        if scores.shape != keys.shape:
            raise ValueError(
                f"the scorer {self.settings['scorer']} must map (batch, n, *item) to (batch, n), "
                f"but gave {tuple(scores.shape)} for {tuple(items.shape)}"
            )
        return self.objective(scores, keys, items)

    def objective(self, scores: Tensor, keys: Tensor, items: Tensor) -> Tensor:
        return self.method.loss(self.sorter, scores, keys, items, self.sequences.ties)

    def validate(self) -> tuple[dict[str, float], float] | None:
        scores, keys = self._score(self.sequences, "valid", self.task.valid_sequences)
        if not scores.isfinite().all():
            return None
        metrics = self._measure(scores, keys, "valid")
        return metrics, self.task.selection_score(scores, keys, metrics)

    def test(self) -> dict[str, float]:
        metrics = self._test_on(self.sequences)
        for n in other_lengths(self.settings):
            found = self._test_on(self._sequences_of(n))
            metrics |= {at_length(metric, n): value for metric, value in found.items()}
        return metrics | {"parameters": parameters_of(self.scorer)}

    def _measure(self, scores: Tensor, keys: Tensor, split: str) -> dict[str, float]:
        own = measure_own(self.settings, [(scores, keys)], split)
        return self.task.measure(scores, keys, split) | own

    def _score(self, sequences: Sequences, split: str, count: int) -> tuple[Tensor, Tensor]:
        batch_size = evaluation_batch_size(self.settings, sequences)
        return score_split(self.scorer, sequences, split, count, batch_size)

    def _test_on(self, sequences: Sequences) -> dict[str, float]:
        scores, keys = self._score(sequences, "test", self.task.test_sequences)
        metrics = self._measure(scores, keys, "test")
        # A plug-in may use operators that the counter does not know.
        if not plugins.is_plugin(self.settings["scorer"]):
            items, _ = next(sequences.evaluation_batches("valid", 1))
            metrics["flops"] = flops_of(self.scorer, items)
        return metrics


def train(settings: Settings, arrays: Arrays, context: Context) -> Result:
    return fit(Learner(settings, arrays, context.device), context)


def seconds_per_step(settings: Settings, arrays: Arrays, device: str) -> float:
    # Trained weights would be downloaded for nothing: they do not change the time.
    untrained = {"backbone_weights": "none"} if "backbone_weights" in settings else {}
    return time_step(Learner(settings | untrained | {"seed": 0}, arrays, device))
