"""What the kinds share whose `method` is any sorter, or a baseline that needs none."""

from collections.abc import Mapping
from typing import ClassVar

from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind, Tables
from sortsweep.parts import plugins, settings_of_all
from sortsweep.parts.methods import METHODS
from sortsweep.settings.values import Settings

# Without those that only the kind `sorting` uses.
SORTER_SETTINGS = {key: each for key, each in settings_of_all(METHODS).items() if not each.only_if}


class KindWithSorter(Kind):
    tables: ClassVar[Tables] = {"method": METHODS}
    sorter_defaults: ClassVar[Mapping[str, Settings]] = {}  # by method, in place of its own

    def adapt(self, cell: Settings, given: Settings) -> Settings:
        if any(plugin.is_loss for plugin in plugins.named_by({"method": cell["method"]})):
            message = f"is a loss function, but {self.name} needs a subclass of sortcore.Sorter."
            raise Invalid(message, "method")
        return self.sorter_defaults.get(cell["method"], {}) | cell
