"""The kind `ranking`: a scorer of feature rows, trained on lists of any length."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any, ClassVar

from sortsweep.data.catalog import names_of
from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind, Part, Tables
from sortsweep.experiments.with_sorter import SORTER_SETTINGS
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.parts.methods.annealing import ANNEAL
from sortsweep.parts.methods.networks import NOMINAL_STEEPNESS
from sortsweep.parts.scorers.mlp import Mlp
from sortsweep.parts.tasks.metrics import METRICS
from sortsweep.parts.tasks.ranking import Ranking
from sortsweep.settings import Group, Setting, values
from sortsweep.settings.values import Settings
from sortsweep.training.recipe import Recipe

LAMBDAMART = "lambdamart"
FOLDS = 5  # of a built-in data set
_TREES_REVISION = 1
_LOSS_REVISION = 2
_TASKS = names_of("lists")

_OWN = {
    "method": plugins.name_or_plugin("method", [LAMBDAMART, *METHODS], "lapsum"),
    "scorer": replace(
        plugins.name_or_plugin("scorer", ["mlp"], "mlp"),
        only_if=lambda cell: cell["method"] != LAMBDAMART,
    ),
    "fold": Setting(
        values.count(FOLDS), 1, searchable=False, only_if=lambda cell: cell["task"] in _TASKS
    ),
}
_RECIPE = {
    key: each
    for key, each in Recipe.settings().items()
    if key not in ("shift", "image_warp", "precision")
}
_THROUGH_A_SORTER = {
    "loss": Setting(values.choice("a loss", ["order", "ndcg", "spearman"]), "order"),
    "standardize": Setting(values.flag, True, only_if=lambda cell: cell["method"] in METHODS),
}
_TREES = {
    "shrinkage": Setting(values.number(above=0, at_most=1), 0.05),
    "leaves": Setting(values.integer(at_least=2, at_most=4096), 31),
    **{key: _RECIPE[key] for key in ("steps", "evaluations", "seed")},  # a step is one tree
}


class RankingKind(Kind):
    name = "ranking"
    trial = "sortsweep.experiments.ranking.trial:train"
    probe = "sortsweep.experiments.ranking.trial:seconds_per_step"
    tasks = _TASKS
    searchable = True
    uses_gpu = True
    own_settings = _OWN
    tables: ClassVar[Tables] = {"method": METHODS, "scorer": {"mlp": Mlp}}
    settings: ClassVar[dict[str, Setting]] = {
        **Ranking.settings(),
        **_OWN,
        **SORTER_SETTINGS,
        **_THROUGH_A_SORTER,
        **Mlp.settings(),
        **_RECIPE,
        **_TREES,
        **ANNEAL,
        **METRICS,
    }

    def parts(self, cell: Settings) -> dict[str, Part]:
        if cell.get("method") == LAMBDAMART:
            whole_lists = {key: each for key, each in Ranking.settings().items() if key != "n"}
            return super().parts({key: cell[key] for key in METRICS if key in cell}) | {
                "task": Group(whole_lists, Ranking.revision),
                "method": Group(_TREES, _TREES_REVISION),
            }
        found = {"task": Ranking, **super().parts(cell), "trainer": Group(_RECIPE, Recipe.revision)}
        if getattr(found.get("method"), "is_loss", False):
            return found
        adapts = cell.get("method") in METHODS and cell.get("standardize", True)
        # A sorter's own loss at a sharpness in the scores' units has never changed.
        is_revised = adapts or cell.get("loss", "order") != "order"
        return found | {"loss": Group(_THROUGH_A_SORTER, _LOSS_REVISION if is_revised else None)}

    def adapt(self, cell: Settings, given: Settings) -> Settings:
        task = Ranking.of(Ranking.choose(cell))
        if "fold" in given and task.task not in self.tasks:
            raise Invalid(f"needs a data set with standard folds: {', '.join(self.tasks)}.", "fold")
        trees = {"steps": 300} if cell["method"] == LAMBDAMART else {}
        cell = task.training_defaults() | trees | cell | {"selection": task.selection}
        suited = {"lr": Mlp.lr, "halve_lr_every": max(1, cell["steps"] // 3)}
        return suited | {"steepness": NOMINAL_STEEPNESS} | cell

    def why_skipped(self, settings: Settings) -> str | None:
        if settings["method"] == LAMBDAMART and find_spec("lightgbm") is None:
            return "LambdaMART needs LightGBM, which `pip install lightgbm` adds"
        return None

    def takes_gpu(self, settings: Settings, *, is_asked: bool) -> bool:
        """Its steps are small, and each waits for the host, so all the cores beat one card."""
        return is_asked and settings["method"] != LAMBDAMART

    def headline(self, settings: Settings) -> tuple[str, ...]:
        metrics = [Ranking.selects(settings), *Ranking.scored_by(settings)]
        return tuple(metric.test for metric in dict.fromkeys(metrics))

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        return Ranking.tested_on(facts)

    def objective(self, settings: Settings) -> str:
        return Ranking.selects(settings).valid

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], "lists", fold=settings.get("fold"))

    def work(self, settings: Settings) -> float:
        return float(settings["steps"])

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "method", "loss", "scorer", "width", "n", "batch_size", "leaves")
        return tuple(map(settings.get, sizes))
