"""The kind `topk`: classify images with a loss on the true class's soft rank."""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.experiments.kind import Part
from sortsweep.experiments.with_sorter import SORTER_SETTINGS, KindWithSorter
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.parts.methods.annealing import ANNEAL
from sortsweep.settings import Group, Setting, values
from sortsweep.settings.values import Settings
from sortsweep.training.recipe import Recipe

CLASSES = 10
_FULL_STEPS = 35_000  # 100 passes over CIFAR-10
_RECIPE = Recipe.settings()


class TopK(KindWithSorter):
    name = "topk"
    trial = "sortsweep.experiments.topk.trial:run"
    probe = "sortsweep.experiments.topk.trial:seconds_per_step"
    tasks = ("cifar10", "mnist")
    searchable = True
    uses_gpu = True
    own_settings: ClassVar[dict[str, Setting]] = {
        "method": plugins.name_or_plugin("method", ["cross_entropy", *METHODS], "fast_sort"),
        "task": Setting(values.choice("a data set with classes", tasks), searchable=False),
        "k": Setting(values.integer(at_least=1, at_most=CLASSES - 1), 1),
        "width": Setting(values.number(above=0, at_most=8), 1.0),
        "steps": replace(_RECIPE["steps"], default=_FULL_STEPS),
        "halve_lr_every": replace(_RECIPE["halve_lr_every"], default=7_000, only_if=None),
        "batch_size": Setting(values.integer(at_least=2, at_most=100_000), 128),
        "lr": Setting(values.positive, 3e-3),
        **{key: _RECIPE[key] for key in ("weight_decay", "shift", "evaluations", "seed")},
    }
    settings = own_settings | SORTER_SETTINGS | ANNEAL
    # The sorters see scores in (0, 1), so these are sharper than their own defaults.
    sorter_defaults: ClassVar[Mapping[str, Settings]] = {
        "fast_sort": {"strength": 0.1},
        "neuralsort": {"temperature": 0.3},
        "softsort": {"temperature": 0.3},
        "sinkhorn": {"epsilon": 0.05},
    }

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return ("test_top1", "test_top5", "step_ms")

    def objective(self, settings: Settings) -> str:
        return "valid_topk"

    def parts(self, cell: Settings) -> dict[str, Part]:
        return super().parts(cell) | {"trainer": Group({}, Recipe.revision)}

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], "items")

    def protocol(self, settings: Settings) -> Settings:
        return {"task": "cifar10", "steps": _FULL_STEPS, "width": 1}

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring 5,000 images costs about a third of training on them."""
        evaluations = min(settings["evaluations"], settings["steps"]) + 2
        return float(settings["steps"] + evaluations * 5_000 / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return tuple(settings[key] for key in ("task", "method", "width", "batch_size"))
