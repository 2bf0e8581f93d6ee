"""The kind `ranking`: a scorer of feature rows, trained on lists of any length."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from sortsweep.data.catalog import names_of
from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind
from sortsweep.experiments.with_sorter import sorter_settings
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers.mlp import Mlp
from sortsweep.parts.tasks import task_type
from sortsweep.parts.tasks.ranking import Ranking
from sortsweep.settings import Setting, always_named, choose, values
from sortsweep.settings.values import Settings
from sortsweep.training.recipe import Recipe

LAMBDAMART = "lambdamart"
FOLDS = 5  # of a built-in data set
_TREES_REVISION = 1

_SORTERS = sorter_settings("ranking", LAMBDAMART)
_METHOD = {"method": replace(_SORTERS["method"], default="lapsum")}
_SCORER = {
    "scorer": Setting(
        plugins.name_or_plugin("scorer", ["mlp"]), "mlp", always_named=True, searchable=False
    )
}
_FOLD = {"fold": Setting(values.count(FOLDS), 1, always_named=True, searchable=False)}
_RECIPE = {
    key: each for key, each in Recipe.settings().items() if key not in ("shift", "precision")
}
_THROUGH_A_SORTER = always_named(
    {"loss": Setting(values.choice("a loss", ["order", "ndcg", "spearman"]), "order")}
)
_STANDARDIZE = always_named({"standardize": Setting(values.flag, True)})
_TREES = always_named(
    {
        "shrinkage": Setting(values.number(above=0, at_most=1), 0.05),
        "leaves": Setting(values.integer(at_least=2, at_most=4096), 31),
    }
)
# For standardised scores, in place of the sorters' own. docs/ranking.md says how they were chosen.
_SHARPNESS: dict[str, Settings] = {
    "lapsum": {"temperature": 1.0},
    "neuralsort": {"temperature": 3.0},
    "fast_sort": {"strength": 0.3},
    "sinkhorn": {"epsilon": 0.05},
}
_STEEPNESS = 10.0


class RankingKind(Kind):
    name = "ranking"
    trial = "sortsweep.experiments.ranking.trial:train"
    probe = "sortsweep.experiments.ranking.trial:seconds_per_step"
    tasks = names_of("lists")
    searchable = True
    uses_gpu = True
    settings = {  # noqa: RUF012
        **Ranking.settings(),
        **_FOLD,
        **_SORTERS,
        **_METHOD,
        **_THROUGH_A_SORTER,
        **_STANDARDIZE,
        **_SCORER,
        **Mlp.settings(),
        **_RECIPE,
        **_TREES,
    }

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        method = METHODS.get(given.get("method", ""))
        theirs = method.settings() if method else {}
        return {**self.settings, **theirs, **plugins.arguments(given), **_shared()}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        chosen = defaults | given | {"kind": self.name}
        settings = Ranking.choose(chosen) | choose(_METHOD, chosen)
        if settings["task"] in self.tasks:
            settings |= choose(_FOLD, chosen)
        elif "fold" in given:
            raise Invalid(f"needs a data set with standard folds: {', '.join(self.tasks)}.", "fold")
        name, suited = settings["method"], Ranking.of(settings).training_defaults()
        if name == LAMBDAMART:  # a step is one tree, which sees every list whole
            del settings["n"]
            rounds = {key: _RECIPE[key] for key in ("steps", "evaluations", "seed")}
            return settings | choose(_TREES | rounds, suited | {"steps": 300} | chosen)

        settings |= choose(_SCORER, chosen)
        halving = {"halve_lr_every": max(1, int((suited | chosen)["steps"]) // 3)}
        settings |= choose(_RECIPE, suited | halving | {"lr": Mlp.lr} | chosen)
        own = Mlp.choose(chosen) if settings["scorer"] == "mlp" else {}
        if method := METHODS.get(name):
            start = {"steepness": _STEEPNESS} | _SHARPNESS.get(name, {})
            own |= method.choose(start | chosen | method.fixed) | choose(_STANDARDIZE, chosen)
        if method or not plugins.describe(name, "method").is_loss:
            own |= choose(_THROUGH_A_SORTER, chosen)
        if taken := [key for key in plugins.arguments(settings) if key in own]:
            message = f"has an argument {taken[0]}, which this cell uses itself. Rename it."
            raise Invalid(message, "scorer" if method else "method")
        own |= plugins.choose(settings, given, without=_shared())
        return settings | own | self.extras(given | settings)

    def why_skipped(self, settings: Settings) -> str | None:
        if settings["method"] == LAMBDAMART and find_spec("lightgbm") is None:
            return "LambdaMART needs LightGBM, which `pip install lightgbm` adds"
        return None

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        found = super().revisions(settings) | {"task": Ranking.revision}
        if settings["method"] == LAMBDAMART:
            return found | {"method": _TREES_REVISION}
        for role in plugins.ROLES:
            name = settings[role]
            part = Mlp if name == "mlp" else METHODS.get(name)
            found[role] = part.revision if part else plugins.describe(name, role).revision
        return found | {"trainer": Recipe.revision}

    def headline(self, settings: Settings) -> tuple[str, ...]:
        task = task_type(settings)
        return tuple(metric.test for metric in dict.fromkeys([task.selects, *task.metrics]))

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        return Ranking.tested_on(facts)

    def objective(self, settings: Settings) -> str:
        return task_type(settings).selects.valid

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], "lists", fold=settings.get("fold"))

    def work(self, settings: Settings) -> float:
        return float(settings["steps"])

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "method", "loss", "scorer", "width", "n", "batch_size", "leaves")
        return tuple(map(settings.get, sizes))


def _shared() -> dict[str, Setting]:
    """The settings that every cell has. A plug-in's argument of such a name gets its value."""
    return {**Ranking.settings(), **_FOLD, **_METHOD, **_SCORER, **_RECIPE}
