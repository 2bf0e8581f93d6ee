"""One run: train, select on validation, then test once."""

import math
import time
from dataclasses import dataclass, field
from typing import Any

import torch

from sortsweep.training.archive import pack, unpack
from sortsweep.training.attributes import warn_of_restart
from sortsweep.training.learner import BaseLearner
from sortsweep.training.precision import allows_tf32, uses_bfloat16
from sortsweep.trial import Context, OutOfTime, Result, Update


@dataclass
class _Progress:
    loss_sum: torch.Tensor  # since the last evaluation
    step: int = 0
    seconds: float = 0.0
    cpu_seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    best_score: float = -math.inf
    best_metrics: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Any] = field(default_factory=dict)


class _Pace:
    """Timed from the first report, since the steps before it compile kernels and warm caches."""

    def __init__(self) -> None:
        self._first: tuple[int, float] | None = None

    def seconds_left(self, step: int, last: int) -> float | None:
        if self._first is None:
            self._first = (step, time.monotonic())
            return None
        first_step, first_time = self._first
        return (time.monotonic() - first_time) * (last - step) / (step - first_step)


def fit(learner: BaseLearner, context: Context) -> Result:
    started = saved = reported = time.monotonic()
    recipe = learner.recipe
    progress = _resume(learner, context)
    earlier = progress.seconds
    cpu_origin = time.process_time() - progress.cpu_seconds

    def save() -> None:
        progress.cpu_seconds = time.process_time() - cpu_origin
        progress.seconds = earlier + time.monotonic() - started
        context.save(pack({"learner": learner.state(), "progress": vars(progress)}))

    evaluations = set(recipe.evaluation_steps())
    last = min(context.stop_at or recipe.steps, recipe.steps)
    pace = _Pace()
    while progress.step < last:
        progress.step += 1
        progress.loss_sum += learner.step(progress.step)
        if progress.step in evaluations and (fault := _evaluate(learner, progress)):
            reason = {"reason": f"{fault} by step {progress.step:,}"}
            return Result({}, "diverged", progress.curve, reason, earlier_seconds=earlier)
        if progress.step in evaluations or time.monotonic() - reported > context.report_seconds:
            context.report(_update(progress, last, pace))
            reported = time.monotonic()
        if context.deadline and time.time() > context.deadline and progress.step < last:
            save()
            raise OutOfTime
        if time.monotonic() - saved > context.checkpoint_seconds:
            save()
            saved = time.monotonic()

    if progress.step < recipe.steps:
        save()
        return Result(progress.best_metrics, "stopped", progress.curve, earlier_seconds=earlier)
    learner.load_weights(progress.best_weights)
    metrics = progress.best_metrics | learner.test()
    inputs = {"item_shape": learner.sequences.item_shape, **learner.standardisation}
    return Result(
        metrics,
        curve=progress.curve,
        details={
            "cpu_seconds": round(time.process_time() - cpu_origin, 3),
            "bfloat16": uses_bfloat16(recipe.precision, context.device),
            "tf32": allows_tf32(context.device),
            "cuda_graph": learner.captured,
            **learner.method.details(learner.sorter),
        },
        weights=pack(inputs | progress.best_weights),
        earlier_seconds=earlier,
    )


def _resume(learner: BaseLearner, context: Context) -> _Progress:
    checkpoint = context.load()
    content = unpack(checkpoint, "The run's checkpoint.pt") if checkpoint else {}
    if unsaved := content and content["learner"].get("unsaved"):
        warn_of_restart(unsaved)
    if unsaved or not content:
        return _Progress(torch.zeros((), device=context.device))
    progress = _Progress(**content["progress"])
    progress.loss_sum = progress.loss_sum.to(context.device)
    learner.load_state(content["learner"], progress.step)
    return progress


def _update(progress: _Progress, last: int, pace: _Pace) -> Update:
    """Reading the loss waits for a GPU, which is why this is not done at every step."""
    since = progress.step - (progress.curve[-1]["step"] if progress.curve else 0)
    loss = float(progress.loss_sum) / since if since else progress.curve[-1]["loss"]
    return Update(
        step=progress.step,
        steps=last,
        loss=loss if math.isfinite(loss) else None,
        best_score=progress.best_score if math.isfinite(progress.best_score) else None,
        seconds_left=pace.seconds_left(progress.step, last),
        curve=list(progress.curve),
    )


def _evaluate(learner: BaseLearner, progress: _Progress) -> str | None:
    """Add a point to the curve and keep the best model, or say how the run has diverged."""
    since = progress.curve[-1]["step"] if progress.curve else 0
    loss = float(progress.loss_sum) / (progress.step - since)
    progress.loss_sum.zero_()
    if not math.isfinite(loss):
        return "the loss was NaN or infinite"
    if (validation := learner.validate()) is None:
        return "the scores were NaN or infinite"
    valid, score = validation
    if lost := [name for name, value in valid.items() if not math.isfinite(value)]:
        return f"{lost[0]} was NaN or infinite"
    progress.curve.append({"step": progress.step, "loss": float(f"{loss:.6g}"), **valid})
    if score > progress.best_score:
        progress.best_score = score
        progress.best_metrics = valid | {"best_step": progress.step}
        progress.best_weights = learner.weights()
    return None
