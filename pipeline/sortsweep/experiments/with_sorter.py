"""What the kinds share whose `method` is any sorter, or a baseline that needs none."""

from collections.abc import Mapping
from typing import ClassVar

from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind
from sortsweep.parts import plugins, settings_of_all
from sortsweep.parts.methods import METHODS
from sortsweep.settings import Setting, choose
from sortsweep.settings.values import Settings


def sorter_settings(kind: str, *baselines: str) -> dict[str, Setting]:
    """`method`, and the settings of all the built-in sorters."""
    parse = plugins.name_or_plugin("method", [*baselines, *METHODS])
    sorters = {
        key: each
        for key, each in settings_of_all(METHODS).items()
        if each.only_if is None or each.only_if({"kind": kind})
    }
    return {"method": Setting(parse, "fast_sort", always_named=True, searchable=False), **sorters}


class KindWithSorter(Kind):
    """A cell has the kind's `own_settings`, and those of its method."""

    own_settings: ClassVar[Mapping[str, Setting]]
    sorter_defaults: ClassVar[Mapping[str, Settings]] = {}  # by method, in place of its own

    def keys(self, given: Settings) -> Mapping[str, Setting]:
        method = METHODS.get(given.get("method", ""))
        theirs = method.settings() if method else plugins.arguments(given)
        return {**self.settings, **theirs, **self.own_settings}

    def resolve(self, given: Settings, defaults: Settings) -> Settings:
        chosen = defaults | given | {"kind": self.name}
        settings = choose({"method": self.settings["method"], **self.own_settings}, chosen)
        name = settings["method"]
        if method := METHODS.get(name):
            chosen = self.sorter_defaults.get(name, {}) | chosen | method.fixed
            return settings | method.choose(chosen)
        if plugins.is_plugin(name) and plugins.describe(name, "method").is_loss:
            message = f"is a loss function, but {self.name} needs a subclass of sortcore.Sorter."
            raise Invalid(message, "method")
        return settings | plugins.choose(settings, given)

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        name, revisions = settings["method"], super().revisions(settings)
        if plugins.is_plugin(name):
            return revisions | {"method": plugins.describe(name, "method").revision}
        return revisions | ({"method": METHODS[name].revision} if name in METHODS else {})
