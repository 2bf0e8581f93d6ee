"""The kind `label_ranking`: a linear model that ranks labels, with or without a soft rank."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.catalog import names_of
from sortsweep.data.need import DataNeed
from sortsweep.experiments.cross_validation import FOLD_SETTINGS, check_rows, fold_reductions
from sortsweep.experiments.with_sorter import KindWithSorter, sorter_settings
from sortsweep.settings import Setting
from sortsweep.settings.values import Settings

# What the inner folds choose from. Each fit starts from the one before it.
PENALTIES = tuple(10.0**power for power in range(2, -6, -1))


class LabelRanking(KindWithSorter):
    name = "label_ranking"
    trial = "sortsweep.experiments.label_ranking.trial:run"
    probe = "sortsweep.experiments.label_ranking.trial:seconds_per_path"
    tasks = names_of("label_ranking")
    replicate = "fold"
    headline = ("test_spearman",)
    settings: ClassVar[Mapping[str, Setting]] = {
        **FOLD_SETTINGS,
        **sorter_settings("least_squares"),
    }

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], "label_ranking")

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        check_rows(settings, facts)

    def reductions(self, settings: Settings, facts: Mapping[str, Any]) -> list[str]:
        return fold_reductions(settings, 5) if settings["task"] in self.tasks else []

    def work(self, settings: Settings) -> float:
        """In paths through the penalties."""
        return float(settings["inner_folds"] + 1)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return settings["task"], settings["method"], settings.get("regularizer")
