"""Time a few training steps, for `sortsweep plan`."""

import statistics
import time
from dataclasses import replace

from sortsweep.training.graph import SETTLING_STEPS
from sortsweep.training.learner import BaseLearner

_LONG_ENOUGH = 0.15  # seconds of one step, from which its time grows in line with the batch


def time_step(learner: BaseLearner) -> float:
    """A step that would take long is timed on a smaller batch, and scaled."""
    full = learner.recipe.batch_size
    size = full if learner.device == "cuda" else min(4, full)
    while True:
        learner.recipe = replace(learner.recipe, batch_size=size)
        seconds = _time_steps(learner)
        if size == full or seconds > _LONG_ENOUGH:
            return float(seconds * full / size)
        size = min(size * 5, full)


def _time_steps(learner: BaseLearner) -> float:
    # The first step compiles kernels, and on a GPU the next ones capture and check a graph.
    for _ in range(SETTLING_STEPS if learner.device == "cuda" else 1):
        float(learner.step(1))
    # A GPU works through several steps while the host queues the next.
    queued = 5 if learner.device == "cuda" else 1
    rounds: list[float] = []
    # A later batch can need a kernel that the first did not, so the slowest round never counts.
    while sum(sorted(rounds)[:-1]) < _LONG_ENOUGH:
        start = time.perf_counter()
        losses = [learner.step(1) for _ in range(queued)]
        float(losses[-1])
        rounds.append(time.perf_counter() - start)
    return statistics.fmean(sorted(rounds)[:-1]) / queued
