"""What every method has. Planning imports the methods, so they import torch late."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, ClassVar, Self

from sortsweep.settings import HasSettings
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from sortcore import Sorter

MATRIX_LOSS, RANK_LOSS, OWN_LOSS = "matrix BCE", "rank MSE", "its own"


@dataclass(frozen=True)
class Method(HasSettings):
    """A sorter under its name in a study. Its fields are its settings.

    Attributes:
        title: Its name in the report.
        trains_on: The loss of its sorter, in a few words.
        fixed: Settings that the method's name decides, whatever the study says.
    """

    title: ClassVar[str]
    trains_on: ClassVar[str] = MATRIX_LOSS
    fixed: ClassVar[Settings] = {}

    def sorter(self) -> Sorter:
        raise NotImplementedError

    @property
    def loss_function(self) -> Callable[..., Tensor] | None:
        """A user's function, if that is what the method is."""
        return None

    def changed(self, settings: Settings, progress: float = 0.0) -> Self:
        """With other values for some of its settings."""
        return replace(self, **settings)

    def details(self, sorter: nn.Module) -> dict[str, str]:
        """What a record has to say of it, because the report cannot look at its code."""
        return {}

    def loss(
        self, sorter: Sorter, scores: Tensor, keys: Tensor, items: Tensor, ties: str
    ) -> Tensor:
        """What trains a scorer to follow the order of `keys`. `ties` is as for `Sorter.loss`."""
        # A user's sorter may override `loss` with one that takes no `ties`.
        if not _takes_ties(type(sorter).loss):
            return sorter.loss(scores, keys)
        return sorter.loss(scores, keys, ties=ties)


@cache
def _takes_ties(loss: Callable[..., Tensor]) -> bool:
    return "ties" in inspect.signature(loss).parameters
