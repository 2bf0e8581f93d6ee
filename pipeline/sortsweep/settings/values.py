"""Parsers for the values that people type into studies and params.yaml."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from sortsweep.errors import Invalid, not_among, quoted

# Any: a setting's type depends on its name, and its parser has checked it.
Settings = dict[str, Any]
Parser = Callable[[object], Any]

_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def as_number(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise Invalid(f"must be a number, but is {quoted(value)}.")
    try:
        parsed = float(value.replace("−", "-") if isinstance(value, str) else value)
    except (ValueError, OverflowError):
        hint = ""
        if re.fullmatch(r"[-+\d.,' \xa0]+", str(value)):
            hint = " Write decimals with a point, no thousands separator, and lists in [ ]."
        raise Invalid(f"must be a number, but is {quoted(value)}.{hint}") from None
    if not math.isfinite(parsed):
        raise Invalid(f"must be a finite number, but is {value}.")
    return parsed


def number(
    *, above: float | None = None, at_least: float | None = None, at_most: float | None = None
) -> Callable[[object], float]:
    def parse(value: object) -> float:
        parsed = as_number(value)
        if above is not None and parsed <= above:
            raise Invalid(f"must be above {above:,}, but is {value}.")
        if at_least is not None and parsed < at_least:
            raise Invalid(f"must be at least {at_least:,}, but is {value}.")
        if at_most is not None and parsed > at_most:
            raise Invalid(f"must be at most {at_most:,}, but is {value}.")
        return parsed

    return parse


def integer(*, at_least: int, at_most: int) -> Callable[[object], int]:
    in_range = number(at_least=at_least, at_most=at_most)

    def parse(value: object) -> int:
        parsed = in_range(value)
        if not parsed.is_integer():
            raise Invalid(f"must be a whole number, but is {value}.")
        return int(parsed)

    return parse


def choice(what: str, choices: Iterable[str]) -> Callable[[object], str]:
    """One of `choices`, in any letter case. `what` reads like "a sigmoid"."""
    names = list(choices)

    def parse(value: object) -> str:
        spelled = spelling(value)
        if spelled not in names:
            raise Invalid(not_among(value, what, names))
        return spelled

    return parse


def flag(value: object) -> bool:
    if spelling(value) not in _FLAGS:
        raise Invalid(f"must be true or false, but is {quoted(value)}.")
    return _FLAGS[spelling(value)]


def text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float) or value == "":
        raise Invalid(f"must be text, but is {quoted(value)}.")
    return str(value).strip()


def spelling(written: object) -> str:
    """The one spelling of a key or a choice: `Error-Free` is `error_free`."""
    return re.sub(r"[- ]", "_", str(written).strip().lower())


positive = number(above=0)
seed = integer(at_least=0, at_most=2**32 - 1)


def count(most: int) -> Callable[[object], int]:
    return integer(at_least=1, at_most=most)


def name(value: object) -> str:
    return spelling(text(value))
