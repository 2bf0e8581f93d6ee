"""The kind `topk`: classify images with a loss on the true class's soft rank."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.experiments.with_sorter import KindWithSorter, sorter_settings
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

CLASSES = 10
_FULL_STEPS = 35_000  # 100 passes over CIFAR-10


class TopK(KindWithSorter):
    name = "topk"
    trial = "sortsweep.experiments.topk.trial:run"
    probe = "sortsweep.experiments.topk.trial:seconds_per_step"
    tasks = ("cifar10", "mnist")
    headline = ("test_top1", "test_top5", "step_ms")
    objective = "valid_topk"
    uses_gpu = True
    settings: ClassVar[Mapping[str, Setting]] = {
        "task": Setting(values.choice("a data set with classes", tasks)),
        # The sorters see scores in (0, 1), so these are sharper than their own defaults.
        **sorter_settings("cross_entropy", strength=0.1, temperature=0.3, epsilon=0.05),
        "k": Setting(values.integer(at_least=1, at_most=CLASSES - 1), 1),
        "width": Setting(values.number(above=0, at_most=8), 1.0),
        "steps": Setting(Sorting.settings["steps"].parse, _FULL_STEPS, counts_steps=True),
        "halve_lr_every": Setting(Sorting.settings["steps"].parse, 7_000, counts_steps=True),
        "batch_size": Setting(values.integer(at_least=2, at_most=100_000), 128),
        "lr": Setting(values.positive, 3e-3),
        **{key: Sorting.settings[key] for key in ("weight_decay", "shift", "evaluations", "seed")},
    }

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        return super().revisions(settings) | {"trainer": Sorting.revision}

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], "items")

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        shortfalls = [
            settings["task"] != "cifar10" and "MNIST, not CIFAR-10",
            settings["steps"] < _FULL_STEPS and f"{settings['steps']:,} steps, not {_FULL_STEPS:,}",
            settings["width"] < 1 and f"{settings['width']:g} of the network's width",
            facts.get("shortfall"),
        ]
        return [words for words in shortfalls if words]

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring 5,000 images costs about a third of training on them."""
        evaluations = min(settings["evaluations"], settings["steps"]) + 2
        return float(settings["steps"] + evaluations * 5_000 / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return tuple(settings[key] for key in ("task", "method", "width", "batch_size"))
