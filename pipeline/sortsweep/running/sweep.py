"""Train or time a plan's runs, with Ray or in this process."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sortsweep.planning import Plan
from sortsweep.planning.estimates import Probe
from sortsweep.running import local
from sortsweep.running.on_ray.cluster import connect, obstacle_to_local_ray
from sortsweep.running.orders import Capacity, Orders
from sortsweep.running.progress import watching

log = logging.getLogger(__name__)


def run_sweep(plan: Plan, orders: Orders, on_change: Callable[[], None]) -> None:
    """Run jobs until none is left or the deadline passes. `on_change` is called often."""
    if "working_dir_files" in plan.store.folder.resolve().parts:
        log.warning(
            "The project is Ray's temporary copy of --working-dir, and its records will be deleted "
            "with that copy. Keep the project on the head's disk, and begin the job with `cd`."
        )
    wants_gpu = _wants_gpu(plan)
    with watching(plan, on_change) as observer:
        if _in_this_process(orders):
            local.run_plan(plan, orders, local.capacity(orders, wants_gpu=wants_gpu), observer)
            return
        with connect(orders) as scratch:
            from sortsweep.running.on_ray.nodes import capacity
            from sortsweep.running.on_ray.tuner import run_plan

            run_plan(plan, orders, capacity(orders, wants_gpu=wants_gpu), observer, scratch)


@contextmanager
def timer(plan: Plan, orders: Orders) -> Iterator[tuple[Callable[[Probe], float], Capacity, str]]:
    """Yield a function that times a probe where a trial would run, and that place's hardware."""
    wants_gpu = _wants_gpu(plan)
    if _in_this_process(orders):
        from sortsweep.running.execution import Timer

        room = local.capacity(orders, wants_gpu=wants_gpu)
        here = Timer(room.cpus, local.prepare_process(room))
        yield here.seconds, room, here.hardware()
        return
    with connect(orders):
        from sortsweep.running.on_ray.nodes import capacity
        from sortsweep.running.on_ray.timing import start_timer

        room = capacity(orders, wants_gpu=wants_gpu)
        seconds, hardware = start_timer(room)
        yield seconds, room, hardware


def _wants_gpu(plan: Plan) -> bool:
    return any(cell.study.kind.uses_gpu for cell in plan.cells if cell.seeds)


def _in_this_process(orders: Orders) -> bool:
    if orders.local or orders.address:
        return orders.local
    if obstacle := obstacle_to_local_ray():
        log.warning("%s The work is done without Ray, as with --local.", obstacle)
    return obstacle is not None
