"""A scorer and a sorter that learn to order items, built from a run's settings."""

from torch import Tensor, nn

import sortcore
from sortsweep import plugins
from sortsweep.methods import METHODS
from sortsweep.scorers import make_scorer
from sortsweep.tasks import make_task
from sortsweep.tasks.task import Task
from sortsweep.training.base_learner import BaseLearner
from sortsweep.training.evaluation import accuracies, score_split, selection_score
from sortsweep.training.flops import flops_of
from sortsweep.training.images import Downscaled
from sortsweep.training.precision import products_in
from sortsweep.trial import Arrays
from sortsweep.values import Settings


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
    else:
        scorer = make_scorer(settings, seen, arrays)
    return scorer if factor == 1 else Downscaled(scorer, factor)


class Learner(BaseLearner):
    sorter: sortcore.Sorter

    def build(self, arrays: Arrays) -> tuple[Task, nn.Module, nn.Module]:
        settings = self.settings
        task = make_task(settings["task"], arrays, settings["n"], self.device)
        return task, build_scorer(settings, task.item_shape, arrays), build_sorter(settings)

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        with products_in(self.settings["precision"], self.device):
            scores = self.scorer(items)
        if scores.shape != keys.shape:
            raise ValueError(
                f"the scorer {self.settings['scorer']} must map (batch, n, *item) to (batch, n), "
                f"but gave {tuple(scores.shape)} for {tuple(items.shape)}"
            )
        loss = self.sorter.loss(scores, keys)
        method = METHODS.get(self.settings["method"])
        if method and method.hard_loss and self.settings["hard_weight"]:
            hard = sortcore.hard_loss(self.sorter.permutation(scores), keys, items)
            loss = loss + self.settings["hard_weight"] * hard
        return loss

    def validate(self) -> tuple[dict[str, float], float] | None:
        settings = self.settings
        scores, keys = score_split(self.scorer, self.task, "valid", settings["valid_sequences"])
        if not scores.isfinite().all():
            return None
        score = selection_score(settings["selection"], scores, keys)
        return accuracies(scores, keys, "valid"), score

    def test(self) -> dict[str, float]:
        scores, keys = score_split(self.scorer, self.task, "test", self.settings["test_sequences"])
        return {
            **accuracies(scores, keys, "test"),
            **accuracies(scores, keys, "test", strict=False),
            "parameters": sum(parameter.numel() for parameter in self.scorer.parameters()),
            **self._flops(),
        }

    def _flops(self) -> dict[str, float]:
        """For one sequence. A plug-in may use operators that the counter does not know."""
        if plugins.is_plugin(self.settings["scorer"]):
            return {}
        items, _ = next(self.task.evaluation_batches("valid", 1))
        return {"flops": flops_of(self.scorer, items)}
