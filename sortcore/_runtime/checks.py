"""Checks on the arguments of sorters and losses. Each returns the value in its plain type."""

import math
from collections.abc import Callable, Collection
from numbers import Integral, Real
from typing import Any

from torch import Tensor

from sortcore._runtime.execution import is_eager

Check = Callable[[str, Any], Any]


def positive(name: str, value: object) -> float:
    """Accept a finite number above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be a finite number above 0, but is {value!r}.")
    return float(value)


def sharpness(name: str, value: object) -> float | Tensor:
    """Accept a finite number above 0, or a tensor that holds one."""
    if not isinstance(value, Tensor):
        return positive(name, value)
    if value.numel() != 1 or not value.is_floating_point():
        raise ValueError(
            f"{name} must be a finite number above 0, or a float tensor that holds one, but is "
            f"{value.dtype} of shape {tuple(value.shape)}."
        )
    if value.is_cpu and is_eager(value):
        positive(name, value.item())
    return value


def flag(name: str, value: object) -> bool:
    """Accept True or False."""
    if not isinstance(value, bool):
        raise ValueError(f"{name} must be True or False, but is {value!r}.")
    return value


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


tie_rule = one_of(("any", "stable"))
reduction_rule = one_of(("mean", "sum", "none"))
