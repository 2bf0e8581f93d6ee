"""The time of a step, on a clock that only the steps move."""

from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from sortsweep.training import probe


@dataclass
class Recipe:
    batch_size: int


class Learner:
    """Takes `per_sequence` seconds for each sequence, and half a minute more where it compiles."""

    def __init__(self, device, per_sequence, compiles_at):
        self.device, self.recipe = device, Recipe(batch_size=100)
        self.per_sequence, self.compiles_at = per_sequence, compiles_at
        self.steps, self.now = 0, 0.0

    def step(self, number):
        self.steps += 1
        self.now += self.per_sequence * self.recipe.batch_size
        self.now += 30 * (self.steps in self.compiles_at)
        return 0.0


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("per_sequence", [1e-4, 0.1])
@pytest.mark.parametrize("compiles_at", [(), (1,), (1, 2), (1, 3)])
def test_compiling_is_no_part_of_a_steps_time(monkeypatch, device, per_sequence, compiles_at):
    learner = Learner(device, per_sequence, compiles_at)
    monkeypatch.setattr(probe, "time", SimpleNamespace(perf_counter=lambda: learner.now))

    assert probe.time_step(learner) == pytest.approx(100 * per_sequence)
