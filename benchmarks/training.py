"""Times one training step beside the plain loop of `sortsweep.checkup.plain_training`.

python benchmarks/training.py [--cases NAME ...] [--compile]

Each contender has a process of its own, since a trial's allocator settings are among the gains.
They take turns. The data comes from the `cpu` profile of the project in the current folder.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import torch
from timing import describe_machine, print_table
from torch import Tensor

from sortsweep import data
from sortsweep.checkup.phases import MODELS
from sortsweep.checkup.plain_training import PlainLearner
from sortsweep.checkup.steps import check_same_work, settings_of
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.sorting.trial import Learner
from sortsweep.running.allocator import KEEP_FREED_MEMORY
from sortsweep.settings.values import Settings
from sortsweep.studies.project import load_project
from sortsweep.training.precision import uses_bfloat16
from sortsweep.trial import Arrays

_TURN_SECONDS = 0.2
_step: Callable[[], object]
_outside_scorer: list[float] = []


class TimedLearner(Learner):
    """Adds up the time of the batch and of the losses, forward and backward, inside a real step."""

    def step(self, number: int) -> Tensor:
        self._start = time.perf_counter()
        return super().step(number)

    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        self._batch = time.perf_counter() - self._start
        return super().loss(items, keys)

    def objective(self, scores: Tensor, keys: Tensor, items: Tensor) -> Tensor:
        scores.register_hook(lambda _: _outside_scorer.append(time.perf_counter() - start))
        start = time.perf_counter() - self._batch
        return super().objective(scores, keys, items)


def arrays_for(settings: Settings) -> Arrays:
    project, need = load_project(Path.cwd(), "cpu"), KINDS["sorting"].data(settings)
    assert need
    return data.prepare(need, project.profile.data[need.name], project.main_folder).arrays()


def start(contender: str, settings: Settings) -> None:
    global _step
    torch.set_num_threads(1)
    if contender == "plain":
        _step = PlainLearner(settings, arrays_for(settings), "cpu").step
    else:
        precision, _, compiled = contender.partition(", ")
        learner = TimedLearner(settings | {"precision": precision}, arrays_for(settings), "cpu")
        if compiled:
            learner.scorer.compile()
        _step = lambda: learner.step(1)  # noqa: E731
    _step()


def take_turn() -> tuple[list[float], list[float]]:
    """The seconds of each step, and of its part outside the scorer and the optimiser."""
    _outside_scorer.clear()
    seconds: list[float] = []
    while sum(seconds) < _TURN_SECONDS:
        begun = time.perf_counter()
        _step()
        seconds.append(time.perf_counter() - begun)
    return seconds, _outside_scorer


def measure(settings: Settings, contenders: list[str], rounds: int) -> dict[str, list[float]]:
    """For each contender, the medians of what `take_turn` times."""
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = {name: stack.enter_context(ProcessPoolExecutor(1, spawn)) for name in contenders}
        starting = []
        for name, pool in pools.items():
            with mock.patch.dict(os.environ, {} if name == "plain" else KEEP_FREED_MEMORY):
                starting.append(pool.submit(start, name, settings))
        for future in starting:
            future.result()
        turns = [
            {n: pool.submit(take_turn).result() for n, pool in pools.items()} for _ in range(rounds)
        ]
    return {
        name: [
            statistics.median([x for turn in turns for x in turn[name][part]] or [0])
            for part in (0, 1)
        ]
        for name in contenders
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--compile", action="store_true", help="also with a compiled scorer")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    torch.set_num_threads(1)
    ours = ["float32", "mixed"]
    ours += [f"{precision}, compiled" for precision in ours if options.compile]

    def rows() -> Iterator[list[object]]:
        for case in options.cases:
            settings = settings_of(case)
            arrays = arrays_for(settings)
            check_same_work(Learner(settings, arrays, "cpu"), PlainLearner(settings, arrays, "cpu"))
            found = measure(settings, ["plain", *ours], options.rounds)
            plain = found["plain"][0]
            times = (f"{found[n][0] * 1e3:,.1f} ({plain / found[n][0]:.1f}×)" for n in ours)
            shares = (f"{found[name][1] / found[name][0]:.1%}" for name in ours[:2])
            yield [case, f"{plain * 1e3:,.1f}", *times, *shares]

    mixed = "bfloat16" if uses_bfloat16("mixed", "cpu") else "float32 here"
    print(f"{describe_machine()}; mixed is {mixed}; milliseconds a step\n")
    shares = [f"batch and losses, {precision}" for precision in ours[:2]]
    print_table(["Case", "plain", *ours, *shares], rows())


if __name__ == "__main__":
    main()
