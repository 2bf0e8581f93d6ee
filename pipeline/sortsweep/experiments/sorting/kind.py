"""The error-free paper's experiment: learn to order images from their true order alone."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind, Part, Tables
from sortsweep.parts import plugins, settings_of_all
from sortsweep.parts.methods import METHODS
from sortsweep.parts.methods.annealing import ANNEAL
from sortsweep.parts.methods.method import Method
from sortsweep.parts.scorers import SCORERS, name_on_task, scorer_of
from sortsweep.parts.tasks import TASKS, task_of, task_type
from sortsweep.parts.tasks.lengths import other_lengths
from sortsweep.parts.tasks.metrics import METRICS
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings
from sortsweep.training.recipe import Recipe

_PARTS = {
    "method": plugins.name_or_plugin("method", METHODS, "error_free"),
    "scorer": plugins.name_or_plugin("scorer", SCORERS, "cnn"),
}
# What `protocol: released` stands for.
_RELEASED = {"sigmoid": "cauchy", "attention": "released", "selection": "released"}
_PAPERS_TRAINING = {
    "width": 1,
    "batch_size": 100,
    "network": "odd_even",
    "downscale": 1,
    "shift": 0,
    "image_warp": 0,
    "optimizer": "adamw",
    "schedule": "halving",
    "weight_decay": 0.01,
    "clip": 0,
    "steepening": 1,
    "anneal": "none",
}


class Sorting(Kind):
    name = "sorting"
    trial = "sortsweep.experiments.sorting.trial:train"
    probe = "sortsweep.experiments.sorting.trial:seconds_per_step"
    tasks = tuple(TASKS)
    scopes = ("task", "scorer")
    searchable = True
    uses_gpu = True
    revision = None  # its parts have theirs
    own_settings = _PARTS
    tables: ClassVar[Tables] = {"method": METHODS, "scorer": SCORERS}
    settings = (
        settings_of_all(TASKS)
        | _PARTS
        | {"protocol": Setting(values.choice("a protocol", ["text", "released"]), searchable=False)}
        | dict(Recipe.settings())
        | settings_of_all(METHODS)
        | settings_of_all(SCORERS)
        | ANNEAL
        | METRICS
    )

    def parts(self, cell: Settings) -> dict[str, Part]:
        return {
            "task": task_type(cell | {"kind": self.name}),
            **super().parts(cell),
            "trainer": Recipe,
        }

    def adapt(self, cell: Settings, given: Settings) -> Settings:
        task = task_type(cell).of(task_type(cell).choose(cell))
        if cell.get("protocol") == "released":
            # The release never passes its sigmoid option on, whatever the method is called.
            fixed = METHODS.get(cell["method"], Method).fixed
            cell |= {k: v for k, v in _RELEASED.items() if k in fixed or k not in given}
        if cell["scorer"] in SCORERS:
            cell["scorer"] = name_on_task(cell)
        elif "precision" not in given:
            # A study has to ask: under autocast a plain last layer rounds scores into ties.
            cell["precision"] = "float32"
        return task.training_defaults() | {"lr": scorer_of(cell).lr} | cell

    def headline(self, settings: Settings) -> tuple[str, ...]:
        task = task_type(settings)
        chosen = [each for each in [task.selects(settings)] if each not in task.metrics]
        return tuple(metric.test for metric in dict.fromkeys(chosen + task.scored_by(settings)))

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        return task_type(settings).tested_on(facts)

    def objective(self, settings: Settings) -> str:
        return task_type(settings).selects(settings).valid

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(task_of(settings).dataset, "items", scorer_of(settings).attachment())

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        task = task_of(settings)
        task.check_data(facts)
        for key in ("shift", "image_warp"):
            if settings.get(key) and len(facts["item_shape"]) != 3:
                raise Invalid(f"needs images, but {settings['task']} has feature vectors.", key)
        scorer_of(settings).check_data(task, facts)

    def protocol(self, settings: Settings) -> Settings:
        if settings["task"] not in TASKS:
            return {}
        # More test sequences only measure the same thing more precisely.
        tested = {"test_sequences": max(10_000, settings["test_sequences"])}
        if scorer_of(settings).own_recipe:
            return tested
        return task_of(settings).training_defaults() | _PAPERS_TRAINING | tested

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring a batch costs about a third of training on it."""
        evaluations = min(settings["evaluations"], settings["steps"])
        tests = 1 + sum(other_lengths(settings)) / settings["n"]
        scored = evaluations * settings["valid_sequences"] + tests * settings["test_sequences"]
        return float(settings["steps"] + scored / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "n", "scorer", "downscale", "batch_size", "precision", "optimizer")
        return (*(settings[key] for key in sizes), scorer_of(settings))
