"""Time steps on a worker, as a trial would be placed there."""

from collections.abc import Callable
from typing import Any

import ray

from sortsweep.planning.estimates import Probe
from sortsweep.running.on_ray.worker import granted_device
from sortsweep.running.options import Capacity


class _RemoteTimer:
    def __init__(self, threads: int) -> None:
        from sortsweep.running.execution import Timer  # only the worker imports torch

        self._timer = Timer(threads, granted_device())

    def seconds(self, probe: Probe) -> float:
        return self._timer.seconds(probe)

    def hardware(self) -> str:
        return self._timer.hardware()


def start_timer(room: Capacity) -> tuple[Callable[[Probe], float], str]:
    """A function that times a probe on a worker, and the name of that worker's hardware."""
    actor: Any = ray.remote(_RemoteTimer)
    timer = actor.options(num_cpus=room.cpus, num_gpus=room.gpus).remote(room.cpus)

    def time(probe: Probe) -> float:
        return float(ray.get(timer.seconds.remote(probe)))

    return time, ray.get(timer.hardware.remote())
