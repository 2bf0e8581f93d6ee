"""Where a sweep trains, and with how much of the machine."""

import time
from dataclasses import dataclass
from pathlib import Path

from sortsweep.experiments.catalog import KINDS
from sortsweep.settings.values import Settings
from sortsweep.studies.project import Resources
from sortsweep.text import plural


@dataclass(frozen=True)
class SweepOptions:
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

    def takes_gpu(self, kind: str, settings: Settings) -> bool:
        return KINDS[kind].takes_gpu(settings, is_asked=self.resources.gpus is not None)

    @property
    def out_of_time(self) -> bool:
        return self.deadline is not None and time.time() > self.deadline


@dataclass(frozen=True)
class Capacity:
    """What a trial gets, and how many trials fit at once."""

    cpus: int
    gpus: float
    slots: int

    def each(self) -> str:
        return plural(self.cpus, "CPU") + (f" and {self.gpus:.2g} GPU" if self.gpus else "")
