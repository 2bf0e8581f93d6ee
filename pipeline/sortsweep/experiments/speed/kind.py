"""The kind `speed`: one sorter's time and memory as its lists grow."""

from typing import ClassVar

from sortsweep.experiments.speed.lengths import SHORTEST
from sortsweep.experiments.with_sorter import SORTER_SETTINGS, KindWithSorter
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings


class Speed(KindWithSorter):
    name = "speed"
    trial = "sortsweep.experiments.speed.trial:run"
    probe = "sortsweep.experiments.speed.trial:seconds_per_cap"
    uses_gpu = True
    runs_alone = True
    own_settings: ClassVar[dict[str, Setting]] = {
        "method": plugins.name_or_plugin("method", METHODS, "fast_sort"),
        "batch_size": Setting(values.integer(at_least=1, at_most=4096), 128),
        "max_n": Setting(values.integer(at_least=SHORTEST, at_most=2**20), 2**14),
        "max_seconds": Setting(values.number(above=0, at_most=600), 0.5),
        "max_megabytes": Setting(values.positive, 500.0),
        "seed": Setting(values.seed),
    }
    settings = own_settings | SORTER_SETTINGS

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return ("longest_n", "longest_ms", "longest_mb")

    def protocol(self, settings: Settings) -> Settings:
        # The caps are ours, so only a lower one measures less than the slides do.
        caps = ("max_n", "max_seconds", "max_megabytes")
        return {"batch_size": self.settings["batch_size"].default} | {
            key: max(settings[key], self.settings[key].default) for key in caps
        }

    def work(self, settings: Settings) -> float:
        """In seconds of its cap, which bounds a run whatever the machine."""
        return float(settings["max_seconds"])

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return ()
