"""Run a plan's jobs as the trials of one Ray Tune experiment."""

import logging
import os
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import ray
from ray import tune
from ray.exceptions import OutOfMemoryError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sortsweep.experiments.catalog import KINDS
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.on_ray import private_parts
from sortsweep.running.on_ray.nodes import most_at_a_time
from sortsweep.running.on_ray.store_actor import Reports, check_store_actor, start_store_actor
from sortsweep.running.on_ray.worker import Shared, run_job
from sortsweep.running.options import Capacity
from sortsweep.running.progress import Progress

_PENDING_FOR_AUTOSCALER = 64
_MEMORY_KILL = "low on memory"  # in Ray's message for a worker that it has killed


def _is_over(queue: JobQueue) -> bool:
    return not queue.has_work or queue.options.out_of_time


class _Dispatch(Searcher):
    """Feeds Tune from the queue, which may have to wait for a result before it has more."""

    def __init__(self, queue: JobQueue) -> None:
        super().__init__()
        self._queue = queue

    def suggest(self, trial_id: str) -> Any:
        if _is_over(self._queue):
            return Searcher.FINISHED
        job = self._queue.next_job()
        return {"job": job} if job else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Watch` takes the results: Tune gives a searcher no cause for an error."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles it for a restore that is never used


class _KeepWorkers(FIFOScheduler):
    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        private_parts.keep_idle_workers(tune_controller, trial.placement_group_factory, self._count)
        self._count = 0


class _Watch(tune.Callback):
    def __init__(self, queue: JobQueue, tick: Callable[[], None]) -> None:
        self._queue, self._tick = queue, tick

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._tick()

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._queue.end(trial.config["job"], trial.last_result["ending"])

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        if "ending" in trial.last_result:  # the worker has ended itself
            self.on_trial_complete(iteration, trials, trial)
            return
        error = Path(trial.error_file).read_text() if trial.error_file else ""
        if self._queue.options.address is None and _MEMORY_KILL in error:
            self._queue.make_room(sum(other.status == Trial.RUNNING for other in trials))
        self._queue.lose(trial.config["job"], error or None)

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_jobs(queue: JobQueue, room: Capacity, progress: Progress, scratch: Path) -> None:
    """Run jobs until none is left or the deadline passes. Ray must be connected."""
    progress.begin(room, on_ray=True)
    plan, options = queue.plan, queue.options
    one_node = options.address is None
    queue.allow(most_at_a_time(options))
    store = start_store_actor(plan.store)
    if not one_node:
        check_store_actor(store, plan.store)
    reports = Reports(store)

    def tick() -> None:
        progress.update(reports.take())
        progress.between_trials()

    watch = _Watch(queue, tick)
    # Idle workers would hold a shared cluster's GPUs, or those that another shape of trial needs.
    cells = [(cell.study.kind.name, cell.settings) for cell in plan.cells if cell.seeds]
    kinds = {(kind, options.takes_gpu(kind, settings)) for kind, settings in cells}
    idle_workers = room.slots if one_node and (not room.gpus or len(kinds) == 1) else 0
    pending = max(room.slots, _PENDING_FOR_AUTOSCALER if options.wait else 2)
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(pending)
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    while not _is_over(queue):
        try:
            _fit(_trainable(queue, room, store), queue, watch, idle_workers, scratch)
            return
        except Exception as error:
            if not (kill := _memory_kill_behind(error)):
                raise
            # Tune does not say whose worker it was. Running them singly will show it.
            if len(queue.running) > 1:
                queue.make_room(1)
            for job in list(queue.running.values()):
                queue.lose(job, str(kill))


def _trainable(queue: JobQueue, room: Capacity, store: Any) -> Any:
    data = {
        digest: ray.put({name: np.asarray(array) for name, array in prepared.arrays().items()})
        for digest, prepared in queue.data_in_use().items()
    }
    shared = Shared(store, data, queue.options)

    def needs(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        job = config["job"]
        gpus = (room.gpus and 1.0) if KINDS[job.kind].runs_alone else room.gpus
        gpus *= queue.options.takes_gpu(job.kind, job.settings)
        return tune.PlacementGroupFactory([{"CPU": room.cpus, "GPU": gpus}])

    return tune.with_resources(tune.with_parameters(run_job, shared=shared), needs)


def _fit(trainable: Any, queue: JobQueue, watch: _Watch, idle_workers: int, scratch: Path) -> None:
    with private_parts.memory_kills_as_lost_workers(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        tune.Tuner(
            trainable,
            tune_config=tune.TuneConfig(
                search_alg=_Dispatch(queue),
                scheduler=_KeepWorkers(idle_workers),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=lambda trial: str(trial.trial_id),
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep", storage_path=str(scratch), callbacks=[watch], verbose=0
            ),
        ).fit()


def _memory_kill_behind(error: BaseException | None) -> OutOfMemoryError | None:
    while error is not None and not isinstance(error, OutOfMemoryError):
        error = error.__cause__
    return error
