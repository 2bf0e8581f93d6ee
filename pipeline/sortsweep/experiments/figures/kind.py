"""The kind `figures`: what the report draws from the sorters and scorers themselves."""

import pkgutil
from dataclasses import dataclass
from typing import Any, ClassVar

from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind, Part
from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import SCORERS, name_on_task
from sortsweep.parts.scorers.scorer import Scorer
from sortsweep.parts.tasks import TASKS, task_type
from sortsweep.settings import Group, Setting, values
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
    settings: ClassVar[dict[str, Setting]] = {
        "figure": Setting(values.choice("a figure", FIGURES)),
        "task": Setting(values.choice("a built-in task", TASKS)),
        "scorer": Setting(values.choice("a scorer of the paper", _PAPER_SCORERS)),
        "n": Setting(values.integer(at_least=2, at_most=32)),
        "steepness": Setting(values.positive, 1.0),
        "lists": Setting(values.integer(at_least=5, at_most=1_000_000), 10_000),
        "seed": Setting(values.seed, 42),
    }

    def parts(self, cell: Settings) -> dict[str, Part]:
        """A figure has none of the settings of what it draws, but follows its revisions."""
        figure = FIGURES.get(cell.get("figure", ""), FigureSpec(""))
        read = {key: self.settings[key] for key in ("figure", "seed", *figure.settings)}
        drawn: dict[str, Any] = {name: METHODS[name] for name in _DRAWN_METHODS}
        if "task" in read:
            drawn = {"task": task_type(cell), "scorer": SCORERS.get(cell.get("scorer", ""), Scorer)}
        revisions = {role: Group({}, part.revision) for role, part in drawn.items()}
        return {"figure": Group(read, figure.revision), **revisions}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        settings = super().resolve(given, defaults)
        if "task" in settings:
            if (fitting := name_on_task(settings)) != settings["scorer"]:
                raise Invalid(f'is called "{fitting}" on {settings["task"]}.', "scorer")
            task_type(settings).choose(settings)  # which checks the length
        return settings


def compute(settings: Settings, _arrays: Arrays, _context: Context) -> Result:
    function = pkgutil.resolve_name(f"{__package__}.{FIGURES[settings['figure']].compute}")
    result: Result = function(settings)
    return result
