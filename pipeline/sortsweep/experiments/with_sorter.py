"""What the kinds share whose `method` is any sorter, or a baseline that needs none."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sortsweep.errors import Invalid, not_among
from sortsweep.experiments.kind import Kind
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

_ARGUMENTS = dict.fromkeys(key for method in METHODS.values() for key in method.arguments)


def sorter_settings(*baselines: str, **defaults: Any) -> dict[str, Setting]:
    """`method`, and the arguments of the built-in sorters with these defaults."""
    names = [*baselines, *METHODS]

    def parse(value: object) -> str:
        if plugins.is_plugin(value):
            return str(Sorting.settings["method"].parse(value))
        if values.spelling(value) not in names:
            raise Invalid(not_among(value, "a method", names, "module:attribute"))
        return values.spelling(value)

    settings = {key: Sorting.settings[key] for key in _ARGUMENTS}
    for key, default in ({"steepness": 10.0} | defaults).items():
        settings[key] = replace(settings[key], default=default)
    return {"method": Setting(parse, "fast_sort"), **settings}


class KindWithSorter(Kind):
    """Its settings include `sorter_settings`. A cell keeps only those of its own method."""

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        return {**self.settings, **self._plugin_arguments(given)}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        chosen = super().resolve(given, defaults)
        settings = {key: chosen[key] for key in self.settings if key not in _ARGUMENTS}
        if method := METHODS.get(chosen["method"]):
            chosen["sigmoid"] = method.sigmoid or chosen["sigmoid"]
            return settings | {key: chosen[key] for key in method.arguments}
        for key, argument in self._plugin_arguments(chosen).items():
            if (value := given.get(key, argument.default)) is not None:
                settings[key] = value
            elif key in plugins.describe(chosen["method"], "method").required:
                raise Invalid("is missing.", key)
        return settings

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        name, revisions = settings["method"], super().revisions(settings)
        if plugins.is_plugin(name):
            return revisions | {"method": plugins.describe(name, "method").revision}
        return revisions | ({"method": METHODS[name].revision} if name in METHODS else {})

    def _plugin_arguments(self, settings: Settings) -> dict[str, Setting]:
        if not plugins.is_plugin(settings.get("method")):
            return {}
        arguments = plugins.describe(settings["method"], "method").settings()
        return {k: s for k, s in arguments.items() if k in _ARGUMENTS or k not in self.settings}
