"""What the kinds share that are cross-validated on a table."""

from collections.abc import Mapping
from typing import Any, ClassVar

from sortsweep.data.need import DataNeed
from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

FOLD_SETTINGS = {
    "task": Setting(values.name),
    "inner_folds": Setting(values.integer(at_least=2, at_most=100), 5),
    "folds": Setting(values.integer(at_least=2, at_most=100)),
    "fold": Setting(values.integer(at_least=0, at_most=99)),
}


class CrossValidated(Kind):
    replicate = "fold"
    form: ClassVar[str]  # of its data sets
    full_folds: ClassVar[int]  # in the protocol of its built-in data sets

    def data(self, settings: Settings) -> DataNeed:
        return DataNeed(settings["task"], self.form)

    def check_data(self, settings: Settings, facts: Mapping[str, Any]) -> None:
        """Every test and validation fold needs two rows, or it has no correlation and no R²."""
        folds, inner = settings["folds"], settings["inner_folds"]
        least = max(2 * folds, -(-2 * inner * folds // (folds - 1)) + 1)
        if facts["rows"] < least:
            raise Invalid(
                f"{folds} folds, with {inner} inner ones, need at least {least} rows, "
                f"but {settings['task']} has {facts['rows']}.",
                "folds",
            )

    def tested_on(self, settings: Settings, facts: Mapping[str, Any]) -> str | None:
        if settings["task"] in self.tasks or "rows" not in facts:
            return None
        return f"about {round(facts['rows'] / settings['folds']):,} test rows a fold"

    def protocol(self, settings: Settings) -> Settings:
        if settings["task"] not in self.tasks:
            return {}
        return {"folds": self.full_folds, "inner_folds": FOLD_SETTINGS["inner_folds"].default}
