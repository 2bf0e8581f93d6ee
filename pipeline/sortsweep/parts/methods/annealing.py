"""The setting `anneal`: which of a method's settings change during a run, and by what factor."""

import re
from collections.abc import Iterable
from contextlib import suppress

from sortsweep.errors import Invalid, quoted
from sortsweep.parts import plugins
from sortsweep.settings import optional, values
from sortsweep.settings.values import Settings

_BUILT_IN: tuple[str, ...] = ("steepness", "temperature", "epsilon", "strength", "hard_weight")
_FACTOR = values.number(at_least=1e-6, at_most=1e6)


def _parse(value: object) -> str:
    """A mapping as one text, since a setting is a single value: "temperature*0.1", or "none"."""
    if values.spelling(value) == "none":
        return "none"
    if isinstance(value, str) and re.fullmatch(r"(\w+[*=][^\s*=]+(\s+|$))+", value):
        value = dict(re.split("[*=]", pair) for pair in value.split())
    if not (isinstance(value, dict) and all(values.spelling(k).isidentifier() for k in value)):
        raise Invalid(
            f"must give a factor for a setting, as in {{temperature: 0.1}}, but is {quoted(value)}."
        )
    return _text({values.spelling(key): _FACTOR(factor) for key, factor in value.items()})


def _text(factors: dict[str, float]) -> str:
    return " ".join(f"{key}*{x:.12g}" for key, x in sorted(factors.items()) if x != 1) or "none"


ANNEAL = optional("anneal", _parse)


def factors_in(text: str) -> dict[str, float]:
    return {key: float(factor) for key, factor in re.findall(r"(\w+)\*(\S+)", text)}


def annealed(settings: Settings) -> dict[str, float]:
    """For each setting of the run's method that changes, its last value over its first."""
    factors, own = factors_in(plugins.without_arguments(settings).get("anneal", "")), _BUILT_IN
    if plugins.is_plugin(settings["method"]):
        own = (*plugins.describe(settings["method"], "method").settings(),)
    elif settings.get("steepening", 1) != 1:
        factors["steepness"] = factors.get("steepness", 1) * settings["steepening"]
    numbers = (key for key in own if type(settings.get(key)) in (int, float) and settings[key])
    return {key: factors[key] for key in numbers if key in factors}


def why_idle(written: object, cells: Iterable[Settings]) -> str | None:
    """What is wrong if none of these cells anneals a setting that `anneal` names."""
    used = (annealed(cell) for cell in cells if "anneal" in cell)
    with suppress(Invalid):  # it is reported elsewhere, or is a plug-in's own argument
        for key in factors_in(_parse(written)).keys() - set().union(*used):
            return f"names {key}, but the method has no such number to start from, other than 0."
    return None


def with_own_annealing(settings: Settings) -> Settings:
    """Without the factors for other methods' settings, which a cell ignores."""
    if "anneal" not in plugins.without_arguments(settings):
        return settings
    own = annealed(settings).keys()
    text = _text({key: x for key, x in factors_in(settings["anneal"]).items() if key in own})
    return {key: x for key, x in settings.items() if key != "anneal"} | (
        {} if text == "none" else {"anneal": text}
    )
