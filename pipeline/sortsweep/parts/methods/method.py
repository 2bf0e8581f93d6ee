"""What every method has. Planning imports the methods, so they import torch late."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from sortsweep.settings import HasSettings
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from sortcore import Sorter


@dataclass(frozen=True)
class Method(HasSettings):
    """A sorter under its name in a study. Its fields are its settings.

    Attributes:
        title: Its name in the report.
        fixed: Settings that the method's name decides, whatever the study says.
    """

    title: ClassVar[str]
    fixed: ClassVar[Settings] = {}

    def sorter(self) -> Sorter:
        raise NotImplementedError

    def sharpening(self, share_done: float) -> float | None:
        """A factor for the scores that sharpens the sorter as `share_done` rises from 0 to 1."""
        return None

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
