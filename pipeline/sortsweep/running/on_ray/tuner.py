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
from sortsweep.planning import Plan
from sortsweep.running.attempt import Endings
from sortsweep.running.on_ray import private_parts
from sortsweep.running.on_ray.job_queue import JobQueue
from sortsweep.running.on_ray.keeper import Reports, check_keeper, start_keeper
from sortsweep.running.on_ray.worker import Shared, run_job
from sortsweep.running.orders import Capacity, Observer, Orders

_PENDING_FOR_AUTOSCALER = 64
_MEMORY_KILL = "low on memory"  # in Ray's message for a worker that it has killed


class _Dispatch(Searcher):
    """Feeds Tune from the plan, which may have to wait for a result before it has more."""

    def __init__(self, queue: JobQueue) -> None:
        super().__init__()
        self._queue = queue

    def suggest(self, trial_id: str) -> Any:
        if self._queue.is_over:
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
    def __init__(
        self, queue: JobQueue, endings: Endings, tick: Callable[[], None], *, one_node: bool
    ) -> None:
        self._queue, self._endings, self._tick, self._one_node = queue, endings, tick, one_node

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._tick()

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        self._endings.take(trial.config["job"], trial.last_result["ending"])

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        if "ending" in trial.last_result:  # the worker has ended itself
            self.on_trial_complete(iteration, trials, trial)
            return
        error = Path(trial.error_file).read_text() if trial.error_file else ""
        if self._one_node and _MEMORY_KILL in error:
            self._queue.make_room(sum(other.status == Trial.RUNNING for other in trials))
        self._queue.lose(trial.config["job"], error or None)

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_plan(plan: Plan, orders: Orders, room: Capacity, observer: Observer, scratch: Path) -> None:
    """Run jobs until none is left or the deadline passes. Ray must be connected."""
    observer.begin(room, on_ray=True)
    one_node = orders.address is None
    keeper = start_keeper(plan.store)
    if not one_node:
        check_keeper(keeper, plan.store)
    queue, reports = JobQueue(plan, orders), Reports(keeper)

    def tick() -> None:
        observer.update(reports.take())
        observer.between_trials()

    watch = _Watch(queue, Endings(plan), tick, one_node=one_node)
    # Idle workers would hold a shared cluster's GPUs, or those that another shape of trial needs.
    kinds = {cell.study.kind.name for cell in plan.cells if cell.seeds}
    idle_workers = room.slots if one_node and (not room.gpus or len(kinds) == 1) else 0
    pending = max(room.slots, _PENDING_FOR_AUTOSCALER if orders.wait else 2)
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(pending)
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    while not queue.is_over:
        try:
            _fit(_trainable(plan, orders, room, keeper), queue, watch, idle_workers, scratch)
            return
        except Exception as error:
            if not (kill := _memory_kill_behind(error)):
                raise
            # Tune does not say whose worker it was. Running them singly will show it.
            if len(queue.handed_out()) > 1:
                queue.make_room(1)
            for job in queue.handed_out():
                queue.lose(job, str(kill))


def _trainable(plan: Plan, orders: Orders, room: Capacity, keeper: Any) -> Any:
    shared = Shared(
        keeper=keeper,
        data={
            digest: ray.put({name: np.asarray(a) for name, a in prepared.arrays().items()})
            for digest, prepared in plan.data_in_use().items()
        },
        threads=room.cpus,
        checkpoint_seconds=orders.resources.checkpoint_seconds,
        deadline=orders.deadline,
        commit=orders.commit,
    )

    def needs(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        kind = KINDS[config["job"].kind]
        gpus = (room.gpus and 1.0) if kind.runs_alone else room.gpus
        return tune.PlacementGroupFactory([{"CPU": room.cpus, "GPU": gpus * kind.uses_gpu}])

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
