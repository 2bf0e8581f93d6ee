"""Test sequences with the order that a trained run predicts, for the report to show."""

from typing import ClassVar

from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.settings.values import Settings


class Examples(Sorting):
    """Its settings are those of the run that it shows, and that run's name as `of`."""

    name: ClassVar[str] = "examples"
    trial = "sortsweep.experiments.examples.trial:collect"
    supporting = True

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        return {self.name: 1}
