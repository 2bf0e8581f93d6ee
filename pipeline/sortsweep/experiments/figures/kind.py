"""The kind `figures`: what the report draws from the sorters and scorers themselves."""

import pkgutil
from dataclasses import dataclass

from sortsweep.errors import Invalid, not_among
from sortsweep.experiments.kind import Kind
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import SCORERS, name_on_task
from sortsweep.parts.tasks import TASKS
from sortsweep.settings import Setting, always_named, values
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays, Context, Result


@dataclass(frozen=True)
class FigureSpec:
    compute: str  # "module:function" in this package, from the settings to a Result
    settings: tuple[str, ...] = ()  # those that it reads
    revision: int = 1


_PAPER_SCORERS = [name for name in SCORERS if name not in ("backbone", "mlp")]
# The figures' runs are named after these methods' revisions. A new method is in no figure.
_DRAWN_METHODS = (
    *("error_free", "diffsort_logistic", "diffsort_logistic_art", "diffsort_reciprocal"),
    *("diffsort_cauchy", "diffsort_optimal", "neuralsort", "sinkhorn", "fast_sort"),
)

FIGURES = {
    "sorting_accuracy": FigureSpec("swap_figures:sorting_accuracy", ("steepness", "lists")),
    "repeated_swaps": FigureSpec("swap_figures:repeated_swaps", ("steepness",)),
    "wiring": FigureSpec("swap_figures:wiring", ("n",)),
    "sigmoids": FigureSpec("swap_figures:sigmoids"),
    "split": FigureSpec("swap_figures:split", ("n",)),
    "architecture": FigureSpec("architecture:describe", ("task", "n", "scorer")),
    "soft_operators": FigureSpec("soft_figures:operators", ("lists",)),
    "trimmed_objective": FigureSpec("soft_figures:trimmed_objective"),
}


class Figures(Kind):
    name = "figures"
    trial = "sortsweep.experiments.figures.kind:compute"
    supporting = True
    tasks = tuple(TASKS)
    settings = always_named(
        {
            "figure": Setting(values.choice("a figure", FIGURES)),
            "task": Setting(values.choice("a built-in task", TASKS)),
            "scorer": Setting(values.choice("a scorer of the paper", _PAPER_SCORERS)),
            "n": Setting(values.integer(at_least=2, at_most=32)),
            "steepness": Setting(values.positive, 1.0),
            "lists": Setting(values.integer(at_least=5, at_most=1_000_000), 10_000),
            "seed": Setting(values.seed, 42),
        }
    )

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        known = {key: setting.default for key, setting in self.settings.items()} | defaults | given
        if known["figure"] is None:
            raise Invalid("is missing.", "figure")
        settings = {
            key: known[key] for key in ("figure", "seed", *FIGURES[known["figure"]].settings)
        }
        for key, value in settings.items():
            if value is None:
                raise Invalid(f"is missing, and the figure {known['figure']} needs it.", key)
        if "task" in settings:
            name, task = settings["task"], TASKS[settings["task"]]
            if (fitting := name_on_task(settings)) != settings["scorer"]:
                raise Invalid(f'is called "{fitting}" on {name}.', "scorer")
            if task.lengths and settings["n"] not in task.lengths:
                message = not_among(settings["n"], f"a length of {name}", map(str, task.lengths))
                raise Invalid(message, "n")
        return settings

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        revisions: dict[str, int | str] = {"figure": FIGURES[settings["figure"]].revision}
        if "task" in settings:
            task, scorer = TASKS[settings["task"]], SCORERS[settings["scorer"]]
            return revisions | {"task": task.revision, "scorer": scorer.revision}
        return revisions | {name: METHODS[name].revision for name in _DRAWN_METHODS}


def compute(settings: Settings, _arrays: Arrays, _context: Context) -> Result:
    function = pkgutil.resolve_name(f"{__package__}.{FIGURES[settings['figure']].compute}")
    result: Result = function(settings)
    return result
