"""The error-free paper's experiment: learn to order images from their true order alone."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, ClassVar

from sortsweep import plugins, scorers, tasks, values
from sortsweep.errors import Invalid, not_among
from sortsweep.experiments.kind import DataNeed, Kind, Setting
from sortsweep.methods import METHODS, SIGMOIDS, starting_steepness
from sortsweep.values import Settings

_ALWAYS_USED = (
    *("task", "n", "method", "scorer", "steps", "lr", "batch_size", "halve_lr_every"),
    *("weight_decay", "shift", "downscale", "selection", "evaluations"),
    *("valid_sequences", "test_sequences", "precision", "seed"),
)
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


class Sorting(Kind):
    name = "sorting"
    trial = "sortsweep.training.trainer:train"
    probe = "sortsweep.training.probe:seconds_per_step"
    tasks = tuple(tasks.TASKS)
    headline = ("test_em", "test_ew")
    objective = "valid_ew"
    uses_gpu = True
    settings: ClassVar[Mapping[str, Setting]] = {
        "task": Setting(lambda value: values.spelling(values.text(value))),
        "n": Setting(values.integer(at_least=2, at_most=1024)),
        "method": Setting(_name_or_plugin("method", METHODS), "error_free"),
        "scorer": Setting(_name_or_plugin("scorer", scorers.SCORERS), "cnn"),
        "protocol": Setting(values.choice("a protocol", ["text", "released"]), "text"),
        "steps": Setting(_count(100_000_000), counts_steps=True),
        "batch_size": Setting(_count(100_000), 100),
        "lr": Setting(values.positive),
        "halve_lr_every": Setting(_count(100_000_000), counts_steps=True),
        "weight_decay": Setting(values.number(at_least=0), 0.01),
        "shift": Setting(values.integer(at_least=0, at_most=64), 0),
        "downscale": Setting(_count(8), 1),  # the smallest built-in item has 9 pixels a side
        "steepness": Setting(values.positive),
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
        if not plugins.is_plugin(chosen["scorer"]) and chosen["scorer"] not in task.scorers:
            if _SAME_SCORER.get(chosen["scorer"]) not in task.scorers:
                what = f"a scorer for {chosen['task']}"
                raise Invalid(not_among(chosen["scorer"], what, task.scorers), "scorer")
            chosen["scorer"] = _SAME_SCORER[chosen["scorer"]]

        method, scorer = METHODS.get(chosen["method"]), scorers.SCORERS.get(chosen["scorer"])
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
        for key, neutral in (("shift", 0), ("downscale", 1)):
            if settings[key] != neutral and len(facts["item_shape"]) != 3:
                raise Invalid(f"needs images, but {settings['task']} has feature vectors.", key)
        if settings["scorer"] in scorers.SCORERS:
            scorers.check_data(settings, facts)

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        if settings["task"] not in tasks.TASKS:
            return []
        task = tasks.TASKS[settings["task"]]
        full = {
            "steps": (task.steps(settings["n"]), "steps"),
            "batch_size": (100, "sequences a batch"),
            "test_sequences": (10_000, "test sequences"),
        }
        found = [
            f"{settings[key]:,} {unit}, not {value:,}"
            for key, (value, unit) in full.items()
            if settings[key] < value
        ]
        if settings["scorer"] in scorers.SCORERS and settings.get("width", 1) != 1:
            found.append(f"{settings['width']:g} of the scorer's width")
        if settings.get("network", "odd_even") != "odd_even":
            found.append(f"the {settings['network']} network")
        if settings["downscale"] > 1:
            found.append(f"1/{settings['downscale']} of the resolution")
        if settings["shift"]:
            found.append(f"random shifts of {settings['shift']} px in training")
        return [*found, *filter(None, [facts.get("shortfall")])]

    def work(self, settings: Settings) -> float:
        """In training steps. Scoring a batch costs about a third of training on it."""
        evaluations = min(settings["evaluations"], settings["steps"])
        scored = evaluations * settings["valid_sequences"] + settings["test_sequences"]
        return float(settings["steps"] + scored / settings["batch_size"] / 3)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        sizes = ("task", "n", "scorer", "width", "downscale", "backbone", "frozen", "batch_size")
        return tuple(settings.get(key) for key in sizes)


def _plugins(settings: Settings) -> list[plugins.Plugin]:
    named = ((settings.get(role), role) for role in plugins.ROLES)
    return [plugins.describe(name, role) for name, role in named if plugins.is_plugin(name)]


def _arguments(settings: Settings) -> dict[str, Setting]:
    """The plug-ins' arguments. One that is named like a setting of the trainer gets its value."""
    found = {key: s for plugin in _plugins(settings) for key, s in plugin.settings().items()}
    return {key: setting for key, setting in found.items() if key not in _ALWAYS_USED}
