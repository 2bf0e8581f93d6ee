"""The error-free paper's experiment: learn to order images from their true order alone."""

from collections.abc import Mapping
from typing import Any

from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins, settings_of_all
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import SCORERS, name_on_task, scorer_of
from sortsweep.parts.tasks import TASKS, task_of, task_type
from sortsweep.parts.tasks.lengths import other_lengths
from sortsweep.settings import Setting, choose, values
from sortsweep.settings.values import Settings
from sortsweep.training.recipe import Recipe

_PARTS = {
    "method": Setting(
        plugins.name_or_plugin("method", METHODS), "error_free", always_named=True, searchable=False
    ),
    "scorer": Setting(
        plugins.name_or_plugin("scorer", SCORERS), "cnn", always_named=True, searchable=False
    ),
}
# What `protocol: released` stands for.
_RELEASED = {"sigmoid": "cauchy", "attention": "released", "selection": "released"}
_PAPERS_TRAINING = {
    "batch_size": 100,
    "network": "odd_even",
    "downscale": 1,
    "shift": 0,
    "optimizer": "adamw",
    "schedule": "halving",
    "weight_decay": 0.01,
    "clip": 0,
    "steepening": 1,
}


class Sorting(Kind):
    name = "sorting"
    trial = "sortsweep.experiments.sorting.trial:train"
    probe = "sortsweep.experiments.sorting.trial:seconds_per_step"
    tasks = tuple(TASKS)
    scopes = ("task", "scorer")
    searchable = True
    uses_gpu = True
    settings = (
        settings_of_all(TASKS)
        | _PARTS
        | {"protocol": Setting(values.choice("a protocol", ["text", "released"]), searchable=False)}
        | dict(Recipe.settings())
        | settings_of_all(METHODS)
        | settings_of_all(SCORERS)
    )

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        found = dict(self.settings)
        for part in (METHODS.get(given.get("method", "")), SCORERS.get(given.get("scorer", ""))):
            found |= part.settings() if part else {}
        return found | plugins.arguments(given) | _shared(given)

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        chosen = defaults | given | {"kind": self.name}
        chosen |= choose(_PARTS, chosen)
        method = METHODS.get(chosen["method"])
        fixed = method.fixed if method else {}
        chosen |= fixed
        if chosen.get("protocol") == "released":
            # The release never passes its sigmoid option on, whatever the method is called.
            chosen |= {k: v for k, v in _RELEASED.items() if k in fixed or k not in given}

        settings = task_type(chosen).choose(chosen) | choose(_PARTS, chosen)
        own = method.choose(chosen) if method else {}
        if chosen["scorer"] in SCORERS:
            settings["scorer"] = name_on_task(chosen)
            own |= SCORERS[settings["scorer"]].choose(chosen)
        elif "precision" not in given:
            # A study has to ask: under autocast a plain last layer rounds scores into ties.
            chosen["precision"] = "float32"
        suited = task_of(settings).training_defaults() | {"lr": scorer_of(settings).lr}
        settings |= Recipe.choose(suited | chosen)

        if taken := [key for key in plugins.arguments(settings) if key in own]:
            message = f"has an argument {taken[0]}, which this cell uses itself. Rename it."
            raise Invalid(message, "scorer" if method else "method")
        # A plug-in keeps its own defaults: a profile's `width` is not meant for its `width`.
        own |= plugins.choose(settings, given, without=_shared(settings))
        return settings | own | self.extras(given | settings)

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        found: dict[str, int | str] = {
            "trainer": Recipe.revision,
            "task": task_type(settings).revision,
        }
        for role in plugins.ROLES:
            name = settings[role]
            built_in = METHODS.get(name) if role == "method" else SCORERS.get(name)
            found[role] = built_in.revision if built_in else plugins.describe(name, role).revision
        return found

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return tuple(metric.test for metric in task_type(settings).metrics)

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        return task_type(settings).tested_on(facts)

    def objective(self, settings: Settings) -> str:
        return task_of(settings).selects.valid

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(task_of(settings).dataset, "items", scorer_of(settings).attachment())

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        task = task_of(settings)
        task.check_data(facts)
        if settings["shift"] and len(facts["item_shape"]) != 3:
            raise Invalid(f"needs images, but {settings['task']} has feature vectors.", "shift")
        scorer_of(settings).check_data(task, facts)

    def protocol(self, settings: Settings) -> Settings:
        if settings["task"] not in TASKS:
            return {}
        tested = {"test_sequences": 10_000}
        if scorer_of(settings).own_recipe:
            return tested
        # A plug-in's argument may be called `width` too.
        width = {"width": 1} if settings["scorer"] in SCORERS else {}
        return task_of(settings).training_defaults() | width | _PAPERS_TRAINING | tested

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring a batch costs about a third of training on it."""
        evaluations = min(settings["evaluations"], settings["steps"])
        tests = 1 + sum(other_lengths(settings)) / settings["n"]
        scored = evaluations * settings["valid_sequences"] + tests * settings["test_sequences"]
        return float(settings["steps"] + scored / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "n", "scorer", "downscale", "batch_size", "precision", "optimizer")
        return (*(settings[key] for key in sizes), scorer_of(settings))


def _shared(settings: Settings) -> dict[str, Setting]:
    """The settings that every cell has. A plug-in's argument of such a name gets its value."""
    return {**task_type(settings).settings(), **_PARTS, **Recipe.settings()}
