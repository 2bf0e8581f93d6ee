"""Our own scorer of four-digit numbers, which reads each digit alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import TYPE_CHECKING, Any

from sortsweep.errors import Invalid
from sortsweep.parts.scorers.scorer import ScorerWithWidth
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import setting, values
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn


def _levels(value: object) -> int:
    levels: int = values.integer(at_least=0, at_most=4096)(value)
    if levels == 1:
        raise Invalid("must be 0, for a linear output, or at least 2.")
    return levels


@dataclass(frozen=True)
class DigitCells(ScorerWithWidth):
    title = "Digit cells"
    lr = 5e-3
    families = ("mnist_digits",)
    own_recipe = True

    levels: int = setting(_levels, 32)
    cell_depth: int = setting(values.count(16), 1)
    snap: bool = setting(values.flag, True)
    level_weight: float = setting(values.number(at_least=0), 0.0, only_if=itemgetter("levels"))

    @property
    def own_loss_weight(self) -> float:
        return self.level_weight

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        from sortcore.scorers import DigitCellScorer

        return DigitCellScorer(
            item_shape, levels=self.levels, snap=self.snap, depth=self.cell_depth, width=self.width
        )

    def check_data(self, task: Task, facts: Mapping[str, Any]) -> None:
        if (side := facts["item_shape"][-1]) % task.downscale:
            message = f"must divide a digit's {side} pixels, but is {task.downscale}."
            raise Invalid(message, "downscale")
