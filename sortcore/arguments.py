"""Checks on the arguments of sorters and losses. Each returns the value in its plain type."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

Check = Callable[[str, Any], Any]


def positive(name: str, value: object) -> float:
    """Accept a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, but is {value!r}.")
    return float(value)


def whole(name: str, value: object, least: int = 1, most: int | None = None) -> int:
    """Accept an integer from ``least`` to ``most``."""
    if isinstance(value, int | Integral) and not isinstance(value, bool):
        number = int(value)
        if least <= number and (most is None or number <= most):
            return number
    bounds = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise ValueError(f"{name} must be an integer {bounds}, but is {value!r}.")


def one_of(choices: Collection[str]) -> Check:
    """Make a check that accepts the given names."""

    def check(name: str, value: object) -> str:
        if not isinstance(value, str) or value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, but is {value!r}.")
        return value

    return check
