"""Train or time a plan's runs, with Ray or in this process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sortsweep.planning import Plan
from sortsweep.planning.estimates import Probe
from sortsweep.running import local
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.on_ray.cluster import connect, obstacle_to_local_ray
from sortsweep.running.options import Capacity, SweepOptions
from sortsweep.running.progress import watching

log = logging.getLogger(__name__)


def run_sweep(queue: JobQueue, on_change: Callable[[], None]) -> None:
    """Run jobs until none is left or the deadline passes. `on_change` is called often."""
    plan, options = queue.plan, queue.options
    if "working_dir_files" in plan.store.folder.resolve().parts:
        log.warning(
            "The project is Ray's temporary copy of --working-dir, and its records will be deleted "
            "with that copy. Keep the project on the head's disk, and begin the job with `cd`."
        )
    wants_gpu = _wants_gpu(plan, options)
    with watching(queue, on_change) as progress:
        if _in_this_process(options):
            local.run_jobs(queue, local.capacity(options, wants_gpu=wants_gpu), progress)
            return
        with connect(options) as scratch:
            from sortsweep.running.on_ray.nodes import capacity
            from sortsweep.running.on_ray.tuner import run_jobs

            run_jobs(queue, capacity(options, wants_gpu=wants_gpu), progress, scratch)


@contextmanager
def timer(
    plan: Plan, options: SweepOptions
) -> Iterator[tuple[Callable[[Probe], float], Capacity, str]]:
    """Yield a function that times a probe where a trial would run, and that place's hardware."""
    wants_gpu = _wants_gpu(plan, options)
    if _in_this_process(options):
        from sortsweep.running.execution import Timer

        room = local.capacity(options, wants_gpu=wants_gpu)
        here = Timer(room.cpus, local.prepare_process(room))
        yield here.seconds, room, here.hardware()
        return
    with connect(options):
        from sortsweep.running.on_ray.nodes import capacity
        from sortsweep.running.on_ray.timing import start_timer

        room = capacity(options, wants_gpu=wants_gpu)
        seconds, hardware = start_timer(room)
        yield seconds, room, hardware


def _wants_gpu(plan: Plan, options: SweepOptions) -> bool:
    return any(options.takes_gpu(c.study.kind.name, c.settings) for c in plan.cells if c.seeds)


def _in_this_process(options: SweepOptions) -> bool:
    if options.local or options.address:
        return options.local
    if obstacle := obstacle_to_local_ray():
        log.warning("%s The work is done without Ray, as with --local.", obstacle)
    return obstacle is not None
