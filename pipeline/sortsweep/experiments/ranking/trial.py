"""A scorer of feature rows that learns to rank lists, built from a run's settings."""

import torch
from torch import Tensor, nn

import sortcore
from sortsweep.experiments.ranking.kind import LAMBDAMART, RankingKind
from sortsweep.parts import plugins
from sortsweep.parts.methods import method_of
from sortsweep.parts.scorers import make_scorer
from sortsweep.parts.tasks.ranking import TOP, Ranking
from sortsweep.parts.tasks.sequences.lists import Lists
from sortsweep.settings.values import Settings
from sortsweep.training.evaluation import evaluating
from sortsweep.training.flops import parameters_of
from sortsweep.training.learner import BaseLearner
from sortsweep.training.probe import time_step
from sortsweep.training.trainer import fit
from sortsweep.trial import Arrays, Context, Result

_FARTHEST = 1e6  # in typical distances from a feature's median


class RowScorer(nn.Module):
    """Scores each row (..., features) by itself, whatever its tails and gaps.

    A feature goes through a signed logarithm, so that a heavy tail drowns nothing out. A missing
    one is replaced by a stand-in that is learnt, and that starts at the feature's median.
    """

    def __init__(self, scorer: nn.Module, features: int) -> None:
        super().__init__()
        self.scorer, self.stand_ins = scorer, nn.Parameter(torch.zeros(features))

    def forward(self, items: Tensor) -> Tensor:
        rows = items.reshape(-1, 1, items.shape[-1])
        squashed = rows.abs().clamp(max=_FARTHEST).log1p().copysign(rows)
        scores: Tensor = self.scorer(torch.where(rows.isnan(), self.stand_ins, squashed))
        if scores.shape != rows.shape[:2]:
            raise ValueError(
                "the scorer must map (batch, n, features) to (batch, n), "
                f"but gave {tuple(scores.shape)} for {tuple(rows.shape)}"
            )
        return scores.reshape(items.shape[:-1])


def build_scorer(settings: Settings, item_shape: tuple[int, ...]) -> nn.Module:
    return RowScorer(make_scorer(settings, item_shape), *item_shape)


class Ranker(BaseLearner):
    sorter: sortcore.Sorter
    sequences: Lists

    def build(self, arrays: Arrays) -> tuple[Lists, nn.Module, nn.Module]:
        settings, self._arrays = self.settings, arrays
        self.task = Ranking.of(settings)
        name = settings["method"]
        is_plugin = plugins.is_plugin(name)
        # The error-free network's hard term compares the items' features, which may be missing.
        without_hard_term = settings if is_plugin else settings | {"hard_weight": 0.0}
        self.method = method_of(without_hard_term, RankingKind.extras(settings))
        self._loss = None if is_plugin and plugins.is_loss_function(name) else settings["loss"]
        keys = "grades" if self._loss == "ndcg" else "values"
        lists = Lists(arrays, self.task.n, self.device, keys)
        scorer, sorter = build_scorer(settings, lists.item_shape), self.method.sorter()
        if not is_plugin and settings["standardize"]:
            sorter._adapt_around_sharpness()
        return lists, scorer, sorter

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        scores = self.scorer(items)
        if self._loss == "ndcg":
            return sortcore.ndcg_loss(scores, keys, TOP, sorter=self.sorter)
        if self._loss == "spearman":
            return sortcore.spearman_loss(scores, keys, sorter=self.sorter)
        return self.method.loss(self.sorter, scores, keys, items, self.sequences.ties)

    def validate(self) -> tuple[dict[str, float], float] | None:
        scores = self._scores("valid")
        if not scores.isfinite().all():
            return None
        metrics = self.task.measure_lists(self.settings, scores.numpy(), self._arrays, "valid")
        return metrics, metrics[self.task.selection]

    def test(self) -> dict[str, float]:
        scores = self._scores("test").numpy()
        metrics = self.task.measure_lists(self.settings, scores, self._arrays, "test")
        return metrics | {"parameters": parameters_of(self.scorer)}

    def _scores(self, split: str) -> Tensor:
        with evaluating(self.scorer):
            return torch.cat([self.scorer(rows) for rows in self.sequences.rows_of(split)]).cpu()


def train(settings: Settings, arrays: Arrays, context: Context) -> Result:
    if settings["method"] == LAMBDAMART:
        from sortsweep.experiments.ranking import lambdamart

        return lambdamart.train(settings, arrays, context)
    return fit(Ranker(settings, arrays, context.device), context)


def seconds_per_step(settings: Settings, arrays: Arrays, device: str) -> float:
    if settings["method"] == LAMBDAMART:
        from sortsweep.experiments.ranking import lambdamart

        return lambdamart.seconds_per_tree(settings | {"seed": 0}, arrays)
    return time_step(Ranker(settings | {"seed": 0}, arrays, device))
