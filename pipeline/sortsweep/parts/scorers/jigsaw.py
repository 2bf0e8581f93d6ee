"""Our own scorer of image fragments, which matches their edges."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sortsweep.errors import Invalid
from sortsweep.parts.scorers.scorer import ScorerWithWidth
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import setting, values
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn


@dataclass(frozen=True)
class Jigsaw(ScorerWithWidth):
    title = "Jigsaw"
    lr = 5e-3
    families = ("fragments",)
    own_recipe = True
    fixed_length = True

    rounds: int = setting(values.integer(at_least=0, at_most=100), 6)
    snap: bool = setting(values.flag, True)

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        from sortcore.scorers import JigsawScorer

        return JigsawScorer(
            item_shape, n=task.n, width=self.width, rounds=self.rounds, snap=self.snap
        )

    def check_data(self, task: Task, facts: Mapping[str, Any]) -> None:
        if facts["item_shape"][-1] // math.isqrt(task.n) < 2 * task.downscale:
            message = f"is {task.downscale}, which leaves {task.n} tiles under 2 pixels a side."
            raise Invalid(message, "downscale")
