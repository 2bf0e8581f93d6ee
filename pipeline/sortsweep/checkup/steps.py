"""Time a training step, with and without its CUDA graph, beside the plain loop."""

import itertools
import os
from functools import partial
from typing import TYPE_CHECKING
from unittest import mock

import torch

from sortsweep import data
from sortsweep.checkup.items import Figures, Turn
from sortsweep.checkup.phases import MODELS
from sortsweep.checkup.sorters import HAS_DIFFSORT
from sortsweep.checkup.timing import Step, interleaved
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.sorting.trial import Learner
from sortsweep.settings.values import Settings
from sortsweep.training.graph import SETTLING_STEPS
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from sortsweep.checkup.plain_training import PlainLearner


def settings_of(model: str) -> Settings:
    given = dict(zip(("task", "n", "scorer"), MODELS[model], strict=True))
    return KINDS["sorting"].resolve(given | {"seed": 42}, {})


def check_same_work(ours: Learner, plain: "PlainLearner") -> None:
    """Raise unless the two have the same layers, loss and gradient."""
    sizes = [[part.shape for part in side.scorer.parameters()] for side in (ours, plain)]
    if sizes[0] != sizes[1]:
        raise AssertionError("The plain loop's scorer has other layers than ours.")
    generator = torch.Generator(ours.device).manual_seed(0)
    items, keys = ours.sequences.train_batch(ours.recipe.batch_size, generator)
    scores = torch.randn(keys.shape, generator=generator, device=ours.device, requires_grad=True)
    losses = [side.objective(scores, keys, items) for side in (ours, plain)]
    torch.testing.assert_close(losses[0], losses[1], rtol=1e-4, atol=0)
    gradients = [torch.autograd.grad(loss, scores) for loss in losses]
    torch.testing.assert_close(gradients[0], gradients[1], rtol=1e-2, atol=1e-5)


def time_step(turn: Turn, model: str) -> Figures:
    settings = settings_of(model)
    need = KINDS["sorting"].data(settings)
    assert need is not None
    arrays = data.blank(need)  # What the pixels show does not change the time.
    eager, eager_step = _warmed_up(settings, arrays, turn.device, graphs=False)
    steps, captured = {"eager": eager_step}, False
    if turn.device == "cuda":
        learner, steps["graph"] = _warmed_up(settings, arrays, turn.device, graphs=True)
        captured = learner.captured
    if HAS_DIFFSORT:
        from sortsweep.checkup.plain_training import PlainLearner

        plain = PlainLearner(settings, arrays, turn.device)
        check_same_work(eager, plain)
        steps |= {"plain": plain.step, "plain, batch ready": partial(plain.learn, *plain.batch())}
    seconds = interleaved(steps, seconds=2 * turn.timing_seconds, device=turn.device)
    return {"seconds": seconds, "captured": captured}


def _warmed_up(
    settings: Settings, arrays: Arrays, device: str, *, graphs: bool
) -> tuple[Learner, Step]:
    with mock.patch.dict(os.environ, SORTSWEEP_CUDA_GRAPHS=str(int(graphs))):
        learner = Learner(settings, arrays, device)
    numbers = itertools.cycle(range(1, settings["steps"]))
    for _ in range(SETTLING_STEPS if graphs else 1):
        learner.step(next(numbers))
    return learner, lambda: learner.step(next(numbers))
