"""How the report spells methods, scorers, tasks and sizes."""

import math
from collections.abc import Iterable
from typing import Any

from sortsweep.parts.methods import METHODS
from sortsweep.parts.scorers import SCORERS
from sortsweep.parts.tasks import TASKS, task_type
from sortsweep.settings.values import Settings
from sortsweep.store.departures import span
from sortsweep.text import setting_text

# In the order of the paper's rows and columns.
NAMES: dict[str, dict[str, str]] = {
    "method": {
        **{name: method.title for name, method in METHODS.items()},
        # The baselines and models of the slides' experiments.
        "cross_entropy": "Cross-entropy",
        "least_squares": "Least squares",
        "ridge": "Ridge",
        "huber": "Huber",
        "hard_trimming": "Hard trimming",
        "soft_trimming": "Soft trimming",
        # Those of ranking.
        "sortsweep.losses:mse": "Pointwise MSE",
        "sortsweep.losses:pairwise_logistic": "Pairwise logistic",
        "sortsweep.losses:listnet": "ListNet",
        "lambdamart": "LambdaMART",
    },
    "scorer": {name: scorer.title for name, scorer in SCORERS.items()},
    "regularizer": {"l2": "L2", "kl": "entropic"},
    "network": {"odd_even": "odd-even", "bitonic": "bitonic"},
    "attention": {"released": "released attention", "within": "attention within the sequence"},
    "task": {name: task.title for name, task in TASKS.items()},
}
IDENTITY = ("task", "n", "method", "scorer")  # of a cell in the paper's Tables 1 to 3
_PUZZLES = {"mnist_fragments": "MNIST", "cifar10_fragments": "CIFAR-10"}
_SYMBOLS = {"hard_weight": "λ", "log10_lr": "log₁₀ lr"}


def key_name(key: str) -> str:
    return key.capitalize() if key in NAMES else _SYMBOLS.get(key, key)


def value_name(key: str, value: object) -> str:
    text = setting_text(value)
    return NAMES.get(key, {}).get(text, text)


def label(settings: Settings, keys: Iterable[str]) -> str:
    """Such as "Error-free · CNN · n = 3"."""
    keys = list(keys)
    if "method" in keys and str(settings.get("method")).startswith("diffsort_"):
        settings = settings | {"sigmoid": None}  # the method's name has it
    return " · ".join(
        value_name(key, value) if key in NAMES else f"{key_name(key)} = {setting_text(value)}"
        for key in keys
        if (value := settings.get(key)) is not None
    )


def is_fragments(settings: Settings) -> bool:
    return task_type(settings).family == "fragments"


def problem_name(settings: Settings) -> str:
    """Such as "CIFAR-10 3×3" or "Four-digit MNIST · n = 5"."""
    if images := _PUZZLES.get(settings["task"]):
        side = math.isqrt(settings["n"])
        return f"{images} {side}×{side}"
    return label(settings, ["task", "n"])


def paper_order(key: str, value: Any) -> tuple[int, Any]:
    """A sort key: the paper's names in its order, numbers by size, and then the rest."""
    known = list(NAMES.get(key, {}))
    if value in known:
        return 0, known.index(value)
    return (1, value) if isinstance(value, int | float) else (2, str(value))


def size(count: float) -> str:
    """Such as 855K, 3.104M or 130M."""
    if count >= 1e7:
        return f"{count / 1e6:,.0f}M"
    return f"{count / 1e6:.3f}M" if count >= 1e6 else f"{count / 1e3:.0f}K"


def rounded(value: float) -> str:
    """Two figures, or all before the point."""
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"


def counted(counts: Iterable[int], noun: str) -> str:
    """Such as "1 seed" or "3 or 5 seeds"."""
    found = set(counts)
    return f"{span(found)} {noun}{'s' * (found != {1})}"


def joined(phrases: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = list(phrases) or [""]
    return f"{', '.join(others)} and {last}" if others else last


def listed(phrases: Iterable[str], separator: str = "; ") -> str:
    """The distinct phrases, in their order."""
    return separator.join(dict.fromkeys(phrases))


def sentence(text: str) -> str:
    return text if not text or text.endswith((".", "?", "!")) else f"{text}."
