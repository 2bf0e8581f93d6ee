"""What every task has. Planning imports the tasks, so they import torch late."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from sortsweep.errors import Invalid, not_among
from sortsweep.parts.tasks.lengths import LENGTH, other_lengths, parse_lengths
from sortsweep.parts.tasks.metrics import Metric, own_metrics
from sortsweep.settings import HasSettings, setting, values
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from sortsweep.parts.tasks.sequences.source import Sequences


@dataclass(frozen=True)
class Task(HasSettings):
    """What is put in order, and how the result is scored. Its fields are its settings.

    Attributes:
        title: Its name in the report.
        metrics: What it is scored by. The first selects, unless `selection` has a default.
        source: Its subclass of `Sequences`, as "file:Class" in sequences/.
        family: Which scorers fit it, and which of the paper's architectures they have.
        whole_items: A sequence is n different items of the data set.
    """

    title: ClassVar[str]
    metrics: ClassVar[tuple[Metric, ...]]
    source: ClassVar[str]
    family: ClassVar[str]
    whole_items: ClassVar[bool] = False

    task: str = setting(values.name, searchable=False)
    n: int = setting(LENGTH, searchable=False)
    downscale: int = setting(values.count(8), 1)
    valid_sequences: int = setting(values.count(1_000_000), 2_000, searchable=False)
    test_sequences: int = setting(values.count(1_000_000), 10_000, searchable=False)
    also_test_n: str = setting(parse_lengths, "none")
    selection: str = setting(values.name, searchable=False)

    @classmethod
    def scored_by(cls, settings: Settings) -> list[Metric]:
        """Its own metrics, and then the user's."""
        return [*cls.metrics, *own_metrics(settings).values()]

    @classmethod
    def selects(cls, settings: Settings) -> Metric:
        """The metric that picks checkpoints and winners, and on which cells are compared."""
        by_name = {metric.valid: metric for metric in cls.scored_by(settings)}
        usual = by_name.get(cls.selection, cls.metrics[0])
        return by_name.get(settings.get("selection", ""), usual)

    @classmethod
    def checked_selection(cls, given: Settings) -> str:
        metrics, name = cls.scored_by(given), given.get("selection", cls.selects({}).valid)
        taken = [f"{metric.key}_ties" for metric in cls.metrics]
        for metric in metrics:
            if metric.key in taken:
                raise Invalid(f"would give two metrics called {metric.key}. Rename one.", "metrics")
            taken.append(metric.key)
        for metric in metrics:
            if name in (metric.valid, metric.key, metric.title.lower()):
                return metric.valid
        raise Invalid(not_among(name, "a selection", [m.valid for m in metrics]), "selection")

    @classmethod
    def choose(cls, given: Settings) -> Settings:
        return super().choose(given | {"selection": cls.checked_selection(given)})

    @property
    def dataset(self) -> str:
        """The name of its data set in params.yaml."""
        return self.task

    def training_defaults(self) -> Settings:
        """The settings of training that suit it, such as the paper's number of steps."""
        raise NotImplementedError

    def measure(self, scores: Tensor, keys: Tensor, split: str) -> dict[str, float]:
        """Each of its metrics as "<split>_<key>", from scores and keys of shape (count, n)."""
        raise NotImplementedError

    def selection_score(self, scores: Tensor, keys: Tensor, valid: dict[str, float]) -> float:
        """The score by which a run's checkpoint is chosen, given its validation metrics."""
        return valid[self.selection]

    @classmethod
    def tested_on(cls, facts: Mapping[str, Any]) -> str | None:
        """What its test scores rest on, if the reader of a table cannot be expected to know."""
        return None

    @classmethod
    def sequences_type(cls) -> type[Sequences]:
        found: type[Sequences] = pkgutil.resolve_name(f"{__package__}.sequences.{cls.source}")
        return found

    def check_data(self, facts: Mapping[str, Any]) -> None:
        """Raise Invalid if the data set that `facts` describe cannot serve these settings."""
        lengths = [("n", self.n), *(("also_test_n", n) for n in other_lengths(vars(self)))]
        for key, n in lengths if self.whole_items else []:
            for split in ("train", "valid", "test"):
                if facts[split] < n:
                    size = f"the {split} split of {self.dataset} has only {facts[split]} items"
                    raise Invalid(f"is {n}, but {size}.", key)
        if self.downscale != 1 and len(facts["item_shape"]) != 3:
            raise Invalid(f"needs images, but {self.task} has feature vectors.", "downscale")
