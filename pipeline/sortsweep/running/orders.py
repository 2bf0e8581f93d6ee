"""What every way of running a sweep is told, and what it tells in return."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from sortsweep.studies.project import Resources
from sortsweep.text import plural
from sortsweep.trial import Update

Updates = Mapping[str, Update | None]
"""By run, the latest report. None says that the trial has begun, and has not reported yet."""


@dataclass(frozen=True)
class Orders:
    """Where and for how long to train. None of it is part of a run's name.

    Attributes:
        local: Train on this machine, without Ray.
        address: The Ray cluster to join. Without one, a Ray is started on this machine.
        wait: Wait for an autoscaler if no node is large enough.
        deadline: When the time budget ends, as `time.time()` counts.
    """

    resources: Resources
    local: bool = False
    address: str | None = None
    wait: bool = False
    plugin_code: tuple[Path, ...] = ()
    deadline: float | None = None
    commit: str | None = None


@dataclass(frozen=True)
class Capacity:
    """What a trial gets, and how many trials fit at once."""

    cpus: int
    gpus: float
    slots: int

    def each(self) -> str:
        return plural(self.cpus, "CPU") + (f" and {self.gpus:.2g} GPU" if self.gpus else "")


class Observer(Protocol):
    def begin(self, room: Capacity, *, on_ray: bool) -> None:
        """Called once, before the first trial."""

    def update(self, updates: Updates) -> None:
        """Called often, also from inside a trial. It must be quick, and must not raise."""

    def between_trials(self) -> None:
        """Called after a trial has ended, or more often, and never from inside one."""
