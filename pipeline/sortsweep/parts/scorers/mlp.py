"""A small network for rows of features."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

from sortsweep.parts.scorers.scorer import ScorerWithWidth
from sortsweep.parts.tasks.task import Task
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn

_HIDDEN = 64


class Mlp(ScorerWithWidth):
    """Two hidden layers, which score each item by itself."""

    title = "MLP"
    lr = 3e-3
    families = ("lists", "general")
    own_recipe = True

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        from torch import nn

        hidden = max(1, round(_HIDDEN * self.width))
        return nn.Sequential(
            nn.Flatten(2),
            nn.Linear(math.prod(item_shape), hidden),
            nn.ReLU(),
            nn.Linear(hidden, hidden),
            nn.ReLU(),
            nn.Linear(hidden, 1),
            nn.Flatten(1),
        )
