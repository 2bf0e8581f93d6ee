"""The further lengths on which one trained model is tested, and the names of their metrics."""

import re

from sortsweep.errors import Invalid
from sortsweep.settings import values
from sortsweep.settings.values import Settings

LENGTH = values.integer(at_least=2, at_most=1024)
_MOST_LENGTHS = 16


def parse_lengths(value: object) -> str:
    """A list of lengths as one text, since a setting is a single value: "5 32", or "none"."""
    if values.spelling(value) == "none":
        return "none"
    listed = value if isinstance(value, list) else re.split(r"[,;\s]+", str(value).strip())
    if len(listed) > _MOST_LENGTHS:
        raise Invalid(f"may list {_MOST_LENGTHS} lengths, but lists {len(listed):,}.")
    return " ".join(map(str, sorted(set(map(LENGTH, listed))))) or "none"


def other_lengths(settings: Settings) -> list[int]:
    listed = settings.get("also_test_n", "none")
    return [] if listed == "none" else [n for n in map(int, listed.split()) if n != settings["n"]]


def at_length(metric: str, n: int) -> str:
    """Such as `test_em_n32` for `test_em`."""
    return f"{metric}_n{n}"
