"""The kind `label_ranking`: a linear model that ranks labels, with or without a soft rank."""

from sortsweep.data.catalog import names_of
from sortsweep.experiments.cross_validation import FOLD_SETTINGS, CrossValidated
from sortsweep.experiments.with_sorter import SORTER_SETTINGS, KindWithSorter
from sortsweep.parts import plugins
from sortsweep.parts.methods import METHODS
from sortsweep.settings.values import Settings

# What the inner folds choose from. Each fit starts from the one before it.
PENALTIES = tuple(10.0**power for power in range(2, -6, -1))


class LabelRanking(CrossValidated, KindWithSorter):
    name = "label_ranking"
    trial = "sortsweep.experiments.label_ranking.trial:run"
    probe = "sortsweep.experiments.label_ranking.trial:seconds_per_path"
    form = "label_ranking"
    tasks = names_of(form)
    full_folds = 5
    own_settings = FOLD_SETTINGS | {
        "method": plugins.name_or_plugin("method", ["least_squares", *METHODS], "fast_sort")
    }
    settings = own_settings | SORTER_SETTINGS

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return ("test_spearman",)

    def work(self, settings: Settings) -> float:
        """In paths through the penalties."""
        return float(settings["inner_folds"] + 1)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return settings["task"], settings["method"], settings.get("regularizer")
