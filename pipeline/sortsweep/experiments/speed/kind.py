"""The kind `speed`: one sorter's time and memory as its lists grow."""

from collections.abc import Mapping
from typing import Any

from sortsweep.experiments.speed.lengths import SHORTEST
from sortsweep.experiments.with_sorter import KindWithSorter, sorter_settings
from sortsweep.settings import Setting, always_named, values
from sortsweep.settings.values import Settings


class Speed(KindWithSorter):
    name = "speed"
    trial = "sortsweep.experiments.speed.trial:run"
    probe = "sortsweep.experiments.speed.trial:seconds_per_cap"
    uses_gpu = True
    runs_alone = True
    own_settings = always_named(
        {
            "batch_size": Setting(values.integer(at_least=1, at_most=4096), 128),
            "max_n": Setting(values.integer(at_least=SHORTEST, at_most=2**20), 2**14),
            "max_seconds": Setting(values.number(above=0, at_most=600), 0.5),
            "max_megabytes": Setting(values.positive, 500.0),
            "seed": Setting(values.seed),
        }
    )
    settings = sorter_settings(name) | own_settings

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return ("longest_n", "longest_ms", "longest_mb")

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        wording = {
            "batch_size": "{:,} lists a batch, not {:,}",
            "max_n": "lengths up to {:,}, not {:,}",
            "max_seconds": "a cap of {:g} s, not {:g}",
            "max_megabytes": "a cap of {:,g} MB, not {:,g}",
        }
        return [
            words.format(settings[key], self.settings[key].default)
            for key, words in wording.items()
            if settings[key] < self.settings[key].default
        ]

    def work(self, settings: Settings) -> float:
        """In seconds of its cap, which bounds a run whatever the machine."""
        return float(settings["max_seconds"])

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return ()
