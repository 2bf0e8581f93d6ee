"""Time steps on a worker, as a trial would be placed there."""

import pkgutil
from collections.abc import Callable
from typing import Any

import ray

from sortsweep.planning.estimates import Probe
from sortsweep.running.on_ray.cluster import Capacity
from sortsweep.running.on_ray.worker import granted_device


class _Timer:
    def __init__(self, threads: int) -> None:
        self._threads = threads

    def seconds(self, probe: Probe) -> float:
        from sortsweep.running.execution import fresh_state

        with fresh_state(self._threads):
            function = pkgutil.resolve_name(probe.function)
            return float(function(probe.settings, probe.arrays, granted_device()))

    def hardware(self) -> str:
        from sortsweep.running.execution import hardware

        found = hardware(granted_device(), self._threads)
        return str(found["gpu"] or found["cpu"])


def start_timer(room: Capacity) -> tuple[Callable[[Probe], float], str]:
    """A function that times a probe on a worker, and the name of that worker's hardware."""
    actor: Any = ray.remote(_Timer)
    timer = actor.options(num_cpus=room.cpus, num_gpus=room.gpus).remote(room.cpus)

    def time(probe: Probe) -> float:
        return float(ray.get(timer.seconds.remote(probe)))

    return time, ray.get(timer.hardware.remote())
