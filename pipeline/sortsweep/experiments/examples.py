"""Test sequences with the order that a trained run predicts, for the report to show."""

from typing import ClassVar

from sortsweep.experiments.sorting import Sorting
from sortsweep.values import Settings


class Examples(Sorting):
    """Its settings are those of the run that it shows, and that run's name as `of`."""

    name: ClassVar[str] = "examples"
    trial = "sortsweep.training.examples:collect"
    supporting = True

    def revisions(self, settings: Settings) -> dict[str, int | str]:
        return {self.name: 1}
