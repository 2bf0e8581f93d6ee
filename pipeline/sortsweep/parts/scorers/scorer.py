"""What every scorer has. Planning imports the scorers, so they import torch late."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from sortsweep.parts.tasks.task import Task
from sortsweep.settings import HasSettings, setting, values
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import Tensor, nn


class HasOwnLoss(Protocol):
    def scores_and_loss(self, items: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]: ...


@dataclass(frozen=True)
class Scorer(HasSettings):
    """A model that gives each item a score, under its name in a study. Its fields are its settings.

    Attributes:
        title: Its name in the report.
        lr: Its default learning rate.
        families: The families of tasks that it fits, or None for all.
        same_as: The name that the paper gives it on the tasks that it does not fit.
        own_recipe: It is ours, so its training has no protocol of the paper's to fall short of.
        fixed_length: A trained model scores only sequences of its own n.
    """

    title: ClassVar[str]
    lr: ClassVar[float] = 10**-3.5
    families: ClassVar[tuple[str, ...] | None] = None
    same_as: ClassVar[str | None] = None
    own_recipe: ClassVar[bool] = False
    fixed_length: ClassVar[bool] = False

    @classmethod
    def fits(cls, task: type[Task]) -> bool:
        return cls.families is None or task.family in cls.families

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        """The model, drawn from torch's global generator.

        Args:
            arrays: The run's arrays, if it is about to be trained. Without them this builds the
                architecture alone, and reads and fetches nothing.
        """
        raise NotImplementedError

    @property
    def reads_whole_batch(self) -> bool:
        """Whether an item's score depends on the other sequences of its batch."""
        return False

    @property
    def own_loss_weight(self) -> float:
        """If above 0, the model is a `HasOwnLoss`, and training adds so much of that loss."""
        return 0.0

    def check_data(self, task: Task, facts: Mapping[str, Any]) -> None:
        """Raise Invalid if it cannot read the items that `facts` describe."""

    def attachment(self) -> Path | None:
        """A file that has to travel to the trial with its data."""
        return None


@dataclass(frozen=True)
class ScorerWithWidth(Scorer):
    width: float = setting(values.number(above=0, at_most=16), 1.0)
