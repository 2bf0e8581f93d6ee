"""What a trial is given and what it returns. A trial needs neither Ray nor Optuna."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from numpy.typing import NDArray

Arrays = Mapping[str, "NDArray[Any]"]
Outcome = Literal["finished", "diverged", "stopped"]


@dataclass(frozen=True)
class Update:
    """How far a trial has come. A figure that is not known yet, or not finite, is None.

    Attributes:
        steps: The step at which the trial will end, or pause for successive halving.
        loss: The mean training loss since the last evaluation.
        best_score: The best value so far of the validation score that selects a checkpoint.
        curve: The evaluations so far, as in `Result`.
    """

    step: int
    steps: int
    loss: float | None = None
    best_score: float | None = None
    seconds_left: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)


@dataclass(frozen=True)
class Context:
    """How a trial is run. Nothing here changes the scores that it ends with.

    Attributes:
        device: A torch device.
        load: Returns the bytes that were last saved for this run, if any.
        save: Keeps a checkpoint on the driver's machine.
        stop_at: Save and return as `stopped` after this step (successive halving).
        deadline: Save and raise `OutOfTime` once `time.time()` passes this.
        checkpoint_seconds: The time between checkpoints.
        report: Shows the user how far the trial has come. It neither waits nor raises.
        report_seconds: The time between reports. Each evaluation is reported as well.
    """

    device: str = "cpu"
    load: Callable[[], bytes | None] = lambda: None
    save: Callable[[bytes], None] = lambda _checkpoint: None
    stop_at: int | None = None
    deadline: float | None = None
    checkpoint_seconds: float = 120.0
    report: Callable[[Update], None] = lambda _update: None
    report_seconds: float = 3.0


@dataclass(frozen=True)
class Result:
    """What a trial found.

    Attributes:
        metrics: Final figures. Accuracies are in percent.
        curve: One mapping for each evaluation, each with its `step`.
        details: Any other JSON that the report needs, such as a figure's points.
        weights: The selected model, stored beside the record.
        earlier_seconds: Time spent before the checkpoint that this trial went on from.
    """

    metrics: dict[str, float]
    outcome: Outcome = "finished"
    curve: list[dict[str, float]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    weights: bytes | None = None
    earlier_seconds: float = 0.0


class OutOfTime(Exception):
    """The time budget ended. The trial has saved a checkpoint."""


Trial = Callable[[Settings, Arrays, Context], Result]
