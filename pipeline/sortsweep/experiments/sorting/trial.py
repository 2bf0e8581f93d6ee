"""A scorer and a sorter that learn to order items, built from a run's settings."""

from functools import partial

from torch import Tensor, nn

import sortcore
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import make_scorer
from sortsweep.parts.tasks import make_task
from sortsweep.parts.tasks.lengths import at_length, other_lengths
from sortsweep.parts.tasks.sequences.source import Task
from sortsweep.settings.values import Settings
from sortsweep.training.evaluation import accuracies, score_split, selection_score
from sortsweep.training.flops import flops_of, parameters_of
from sortsweep.training.images import Downscaled
from sortsweep.training.learner import BaseLearner
from sortsweep.training.precision import products_in
from sortsweep.training.probe import time_step
from sortsweep.training.schedule import steepness
from sortsweep.training.trainer import fit
from sortsweep.trial import Arrays, Context, Result


def build_sorter(settings: Settings) -> sortcore.Sorter:
    if plugins.is_plugin(settings["method"]):
        own: sortcore.Sorter = plugins.build(settings["method"], settings)
        return own
    method = METHODS[settings["method"]]
    return sortcore.SORTERS[method.sorter](**{key: settings[key] for key in method.arguments})


def build_scorer(
    settings: Settings, item_shape: tuple[int, ...], arrays: Arrays | None = None
) -> nn.Module:
    """With `arrays` it is ready to train; without, it is ready for trained weights."""
    factor = settings["downscale"]
    seen = (item_shape[0], *(side // factor for side in item_shape[1:]))
    scorer: nn.Module
    if plugins.is_plugin(settings["scorer"]):
        scorer = plugins.build(settings["scorer"], settings, item_shape=seen)
        # Tiles come with their channels last, on which a plug-in's `view` would fail.
        scorer.register_forward_pre_hook(_contiguous)
    else:
        scorer = make_scorer(settings, seen, arrays)
    return scorer if factor == 1 else Downscaled(scorer, factor)


def _contiguous(_scorer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(items.contiguous() for items in inputs)


class Learner(BaseLearner):
    sorter: sortcore.Sorter

    def build(self, arrays: Arrays) -> tuple[Task, nn.Module, nn.Module]:
        settings = self.settings
        self._task_at = partial(make_task, settings["task"], arrays, device=self.device)
        task = self._task_at(settings["n"])
        return task, build_scorer(settings, task.item_shape, arrays), build_sorter(settings)

    def step(self, number: int) -> Tensor:
        if self.settings["method"] in METHODS and self.settings.get("steepening", 1) != 1:
            setattr(self.sorter, "steepness", steepness(self.settings, number))  # noqa: B010 (only networks have one)
        return super().step(number)

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        with products_in(self.settings["precision"], self.device):
            scores = self.scorer(items)
        if scores.shape != keys.shape:
            raise ValueError(
                f"the scorer {self.settings['scorer']} must map (batch, n, *item) to (batch, n), "
                f"but gave {tuple(scores.shape)} for {tuple(items.shape)}"
            )
        return self.objective(scores, keys, items)

    def objective(self, scores: Tensor, keys: Tensor, items: Tensor) -> Tensor:
        method = METHODS.get(self.settings["method"])
        if method and method.hard_loss and (weight := self.settings["hard_weight"]):
            assert isinstance(self.sorter, sortcore.ErrorFreeSort)
            return self.sorter.objective(scores, keys, items, hard_weight=weight)
        return self.sorter.loss(scores, keys)

    def validate(self) -> tuple[dict[str, float], float] | None:
        settings = self.settings
        scores, keys = score_split(self.scorer, self.task, "valid", settings["valid_sequences"])
        if not scores.isfinite().all():
            return None
        score = selection_score(settings["selection"], scores, keys)
        return accuracies(scores, keys, "valid"), score

    def test(self) -> dict[str, float]:
        metrics = self._test_on(self.task)
        for n in other_lengths(self.settings):
            found = self._test_on(self._task_at(n))
            metrics |= {at_length(metric, n): value for metric, value in found.items()}
        return metrics | {"parameters": parameters_of(self.scorer)}

    def _test_on(self, task: Task) -> dict[str, float]:
        scores, keys = score_split(self.scorer, task, "test", self.settings["test_sequences"])
        metrics = accuracies(scores, keys, "test") | accuracies(scores, keys, "test", strict=False)
        # A plug-in may use operators that the counter does not know.
        if not plugins.is_plugin(self.settings["scorer"]):
            items, _ = next(task.evaluation_batches("valid", 1))
            metrics["flops"] = flops_of(self.scorer, items)
        return metrics


def train(settings: Settings, arrays: Arrays, context: Context) -> Result:
    return fit(Learner(settings, arrays, context.device), context)


def seconds_per_step(settings: Settings, arrays: Arrays, device: str) -> float:
    # Trained weights would be downloaded for nothing: they do not change the time.
    untrained = {"backbone_weights": "none"} if "backbone_weights" in settings else {}
    return time_step(Learner(settings | untrained | {"seed": 0}, arrays, device))
