"""The settings of the training loop. This is the one module here that needs no torch."""

import math
from dataclasses import dataclass
from typing import Any

from sortsweep.parts import plugins
from sortsweep.settings import HasSettings, setting, values
from sortsweep.settings.values import Settings

_WARM_UP = 0.15  # of a one-cycle schedule
_STEPS = values.count(100_000_000)


def _choice_or_plugin(role: plugins.Role, *names: str) -> Any:
    return setting(plugins.name_or_plugin(role, names, names[0]).parse, names[0])


def _decays(cell: Settings) -> bool:
    name = cell.get("optimizer", "")
    return (
        not plugins.is_plugin(name)
        or "weight_decay" in plugins.describe(name, "optimizer").defaults
    )


@dataclass(frozen=True)
class Recipe(HasSettings):
    """How a model is trained. Its revision is that of the training loop."""

    steps: int = setting(_STEPS, counts_steps=True, searchable=False)
    batch_size: int = setting(values.count(100_000), 100)
    lr: float = setting(values.positive)
    schedule: str = _choice_or_plugin("schedule", "halving", "one_cycle", "cosine", "constant")
    halve_lr_every: int = setting(
        _STEPS, counts_steps=True, only_if=lambda cell: cell["schedule"] == "halving"
    )
    optimizer: str = _choice_or_plugin("optimizer", "adamw", "muon", "sgd")
    clip: float = setting(values.number(at_least=0), 0.0)
    weight_decay: float = setting(values.number(at_least=0), 0.01, only_if=_decays)
    shift: int = setting(values.integer(at_least=0, at_most=64), 0)
    image_warp: float = setting(values.number(at_least=0, at_most=64), 0.0)
    precision: str = setting(values.choice("a precision", ["float32", "mixed"]), "float32")
    deterministic_algorithms: bool = setting(values.flag, False, searchable=False)
    evaluations: int = setting(values.count(10_000), 100, searchable=False)
    seed: int = setting(values.seed)

    def evaluation_steps(self) -> list[int]:
        """Evenly spaced steps, of which the last is the run's last."""
        count = min(self.evaluations, self.steps)
        return [self.steps * index // count for index in range(1, count + 1)]

    def learning_rate(self, step: int) -> float:
        """The rate of step number `step`, counted from 1, on a built-in schedule."""
        if self.schedule == "constant":
            return self.lr
        if self.schedule == "cosine":
            return self.lr * (1 + math.cos(math.pi * (step - 1) / self.steps)) / 2
        if self.schedule == "one_cycle":
            done = (step - 0.5) / self.steps
            return self.lr * min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))
        return self.lr * 0.5 ** ((step - 1) // self.halve_lr_every)

    def share_done(self, step: int) -> float:
        """0 at the first step, and 1 at the last."""
        return (step - 1) / max(self.steps - 1, 1)
