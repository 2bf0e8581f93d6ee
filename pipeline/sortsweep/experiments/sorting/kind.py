"""The error-free paper's experiment: learn to order images from their true order alone."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid, not_among
from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins, scorers, tasks
from sortsweep.parts.methods import METHODS, SIGMOIDS, starting_steepness
from sortsweep.parts.tasks.lengths import other_lengths
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

_ALWAYS_USED = (
    *("task", "n", "method", "scorer", "steps", "lr", "batch_size", "halve_lr_every"),
    *("weight_decay", "shift", "downscale", "selection", "evaluations"),
    *("valid_sequences", "test_sequences", "seed"),
    *("precision", "optimizer", "schedule", "clip", "also_test_n"),
)
_LENGTH = values.integer(at_least=2, at_most=1024)
_MOST_LENGTHS = 16
_RELEASED = {"sigmoid": "cauchy", "attention": "released", "selection": "released"}
# The paper calls the small Transformer by one name on numbers and by another on fragments.
_SAME_SCORER = {"transformer": "transformer_s", "transformer_s": "transformer"}


def _name_or_plugin(role: plugins.Role, names: Iterable[str]) -> Callable[[object], str]:
    def parse(value: object) -> str:
        if isinstance(value, str) and plugins.is_plugin(value):
            plugins.describe(value.strip(), role)
            return value.strip()
        if values.spelling(value) not in names:
            raise Invalid(not_among(value, f"a {role}", names, "module:attribute"))
        return values.spelling(value)

    return parse


def _count(most: int) -> values.Parser:
    return values.integer(at_least=1, at_most=most)


def _lengths(value: object) -> str:
    """A list of lengths as one text, since a setting is a single value: "5 32", or "none"."""
    if values.spelling(value) == "none":
        return "none"
    listed = value if isinstance(value, list) else re.split(r"[,;\s]+", str(value).strip())
    if len(listed) > _MOST_LENGTHS:
        raise Invalid(f"may list {_MOST_LENGTHS} lengths, but lists {len(listed):,}.")
    return " ".join(map(str, sorted(set(map(_LENGTH, listed))))) or "none"


class Sorting(Kind):
    name = "sorting"
    trial = "sortsweep.experiments.sorting.trial:train"
    probe = "sortsweep.experiments.sorting.trial:seconds_per_step"
    tasks = tuple(tasks.TASKS)
    scopes = ("task", "scorer")
    headline = ("test_em", "test_ew")
    objective = "valid_ew"
    uses_gpu = True
    settings: ClassVar[Mapping[str, Setting]] = {
        "task": Setting(lambda value: values.spelling(values.text(value))),
        "n": Setting(_LENGTH),
        "method": Setting(_name_or_plugin("method", METHODS), "error_free"),
        "scorer": Setting(_name_or_plugin("scorer", scorers.SCORERS), "cnn"),
        "protocol": Setting(values.choice("a protocol", ["text", "released"]), "text"),
        "steps": Setting(_count(100_000_000), counts_steps=True),
        "batch_size": Setting(_count(100_000), 100),
        "lr": Setting(values.positive),
        "halve_lr_every": Setting(_count(100_000_000), counts_steps=True),
        "optimizer": Setting(
            values.choice("an optimizer", ["adamw", "muon"]), "adamw", added_later=True
        ),
        "schedule": Setting(
            values.choice("a schedule", ["halving", "one_cycle"]), "halving", added_later=True
        ),
        "clip": Setting(values.number(at_least=0), 0.0, added_later=True),
        "weight_decay": Setting(values.number(at_least=0), 0.01),
        "shift": Setting(values.integer(at_least=0, at_most=64), 0),
        "downscale": Setting(_count(8), 1),  # the smallest built-in item has 9 pixels a side
        "steepness": Setting(values.positive),
        "steepening": Setting(values.number(above=0, at_most=1e6), 1.0, added_later=True),
        "sigmoid": Setting(values.choice("a sigmoid", SIGMOIDS), "optimal"),
        "network": Setting(values.choice("a network", ["odd_even", "bitonic"]), "odd_even"),
        "hard_weight": Setting(values.number(at_least=0), 0.1),
        "temperature": Setting(values.positive, 1.0),
        "epsilon": Setting(values.positive, 0.005),
        "max_iterations": Setting(_count(100_000), 6),
        "strength": Setting(values.positive, 1.0),
        "regularizer": Setting(values.choice("a regularizer", ["l2", "kl"]), "l2"),
        **scorers.SETTINGS,
        "selection": Setting(values.choice("a selection", ["valid_ew", "released"]), "valid_ew"),
        "evaluations": Setting(_count(10_000), 100),
        "valid_sequences": Setting(_count(1_000_000), 2_000),
        "test_sequences": Setting(_count(1_000_000), 10_000),
        "also_test_n": Setting(_lengths, "none", added_later=True),
        "precision": Setting(
            values.choice("a precision", ["float32", "mixed"]), "float32", added_later=True
        ),
        "seed": Setting(values.seed),
    }

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        return {**self.settings, **_arguments(given)}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        own = {key: setting.default for key, setting in self.settings.items()}
        chosen = own | defaults | given
        for key in ("task", "n"):
            if chosen[key] is None:
                raise Invalid("is missing.", key)
        task = tasks.task_spec(chosen["task"])
        if task.lengths and chosen["n"] not in task.lengths:
            lengths = " or ".join(map(str, task.lengths))
            raise Invalid(f"must be {lengths} on {chosen['task']}, but is {chosen['n']}.", "n")
        if task.lengths and other_lengths(chosen):
            message = f"cannot be used on {chosen['task']}, whose tiles change their size with n."
            raise Invalid(message, "also_test_n")
        if not plugins.is_plugin(chosen["scorer"]) and chosen["scorer"] not in task.scorers:
            if _SAME_SCORER.get(chosen["scorer"]) not in task.scorers:
                what = f"a scorer for {chosen['task']}"
                raise Invalid(not_among(chosen["scorer"], what, task.scorers), "scorer")
            chosen["scorer"] = _SAME_SCORER[chosen["scorer"]]

        method, scorer = METHODS.get(chosen["method"]), scorers.SCORERS.get(chosen["scorer"])
        if scorer is None and "precision" not in given:
            # A study has to ask: under autocast a plain last layer rounds scores into ties.
            chosen["precision"] = "float32"
        if method and method.sigmoid:
            chosen["sigmoid"] = method.sigmoid
        if chosen["protocol"] == "released":
            # The release never passes its sigmoid option on, whatever the method is called.
            fixed = {"sigmoid"} if method and method.sigmoid else set()
            chosen |= {k: v for k, v in _RELEASED.items() if k in fixed or k not in given}
        papers = {
            "steps": task.steps(chosen["n"]),
            "halve_lr_every": task.halve_lr_every,
            "lr": (scorer or scorers.SCORERS["cnn"]).lr,
            "steepness": starting_steepness(chosen["sigmoid"], chosen["n"]) if method else None,
        }
        chosen |= {key: value for key, value in papers.items() if chosen[key] is None}

        used = [*_ALWAYS_USED, *(scorer.settings if scorer else ())]
        if method:
            used += [*method.arguments, *(["hard_weight"] if method.hard_loss else [])]
            used += ["steepening"] if "steepness" in method.arguments else []
        if chosen["schedule"] != "halving":
            used.remove("halve_lr_every")
        settings = {key: chosen[key] for key in used}
        # A plug-in keeps its own defaults: a profile's `width` is not meant for its `width`.
        for key, argument in _arguments(chosen).items():
            if key in used:
                role = "scorer" if method else "method"
                raise Invalid(
                    f"has an argument {key}, which this cell uses itself. Rename it.", role
                )
            if (value := given.get(key, argument.default)) is not None:
                settings[key] = value
        required = [key for plugin in _plugins(chosen) for key in plugin.required]
        for key in [*used, *required]:
            if settings.get(key) is None:
                raise Invalid("is missing.", key)
        return settings

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        found: dict[str, int | str] = {
            "trainer": self.revision,
            "task": tasks.task_spec(settings["task"]).revision,
        }
        for role in plugins.ROLES:
            name = settings[role]
            built_in = METHODS.get(name) if role == "method" else scorers.SCORERS.get(name)
            found[role] = built_in.revision if built_in else plugins.describe(name, role).revision
        return found

    def data(self, settings: Settings) -> DataNeed:
        dataset = tasks.task_spec(settings["task"]).dataset
        return DataNeed(dataset, "items", scorers.attachment(settings))

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        tasks.check_data(settings["task"], settings["n"], facts)
        for n in other_lengths(settings):
            tasks.check_data(settings["task"], n, facts, "also_test_n")
        for key, neutral in (("shift", 0), ("downscale", 1)):
            if settings[key] != neutral and len(facts["item_shape"]) != 3:
                raise Invalid(f"needs images, but {settings['task']} has feature vectors.", key)
        if settings["scorer"] in scorers.SCORERS:
            scorers.check_data(settings, facts)

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        if settings["task"] not in tasks.TASKS:
            return []
        scorer = scorers.SCORERS.get(settings["scorer"])
        found = [] if scorer and scorer.own_recipe else _training_reductions(settings)
        found += _fewer(settings["test_sequences"], 10_000, "test sequences")
        return [*found, *filter(None, [facts.get("shortfall")])]

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring a batch costs about a third of training on it."""
        evaluations = min(settings["evaluations"], settings["steps"])
        tests = 1 + sum(other_lengths(settings)) / settings["n"]
        scored = evaluations * settings["valid_sequences"] + tests * settings["test_sequences"]
        return float(settings["steps"] + scored / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "n", "scorer", "width", "downscale", "backbone", "frozen", "batch_size")
        ways = ("attention", "rounds", "precision", "optimizer")
        return tuple(settings.get(key) for key in (*sizes, *ways))


def _fewer(ours: int, papers: int, unit: str) -> list[str]:
    return [f"{ours:,} {unit}, not {papers:,}"] if ours < papers else []


def _training_reductions(settings: Settings) -> list[str]:
    width = settings.get("width", 1) if settings["scorer"] in scorers.SCORERS else 1
    network, steepening = settings.get("network", "odd_even"), settings.get("steepening", 1)
    departures = {
        f"{width:g} of the scorer's width": width != 1,
        f"the {network} network": network != "odd_even",
        f"1/{settings['downscale']} of the resolution": settings["downscale"] > 1,
        f"random shifts of {settings['shift']} px in training": settings["shift"],
        "the Muon optimiser": settings["optimizer"] == "muon",
        "a one-cycle schedule": settings["schedule"] == "one_cycle",
        f"gradients clipped at {settings['clip']:g}": settings["clip"],
        f"a steepness that changes {steepening:g}-fold": steepening != 1,
    }
    return [
        *_fewer(settings["steps"], tasks.TASKS[settings["task"]].steps(settings["n"]), "steps"),
        *_fewer(settings["batch_size"], 100, "sequences a batch"),
        *(words for words, applies in departures.items() if applies),
    ]


def _plugins(settings: Settings) -> list[plugins.Plugin]:
    named = ((settings.get(role), role) for role in plugins.ROLES)
    return [plugins.describe(name, role) for name, role in named if plugins.is_plugin(name)]


def _arguments(settings: Settings) -> dict[str, Setting]:
    """The plug-ins' arguments. One that is named like a setting of the trainer gets its value."""
    found = {key: s for plugin in _plugins(settings) for key, s in plugin.settings().items()}
    return {key: setting for key, setting in found.items() if key not in _ALWAYS_USED}
