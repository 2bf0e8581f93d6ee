"""Run a plan's jobs as the trials of one Ray Tune experiment."""

import logging
import os
import time
import warnings
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import ray
from ray import tune
from ray.air.execution._internal.actor_manager import RayActorManager
from ray.exceptions import OutOfMemoryError, RayActorError
from ray.tune.experiment import Trial
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning import Plan
from sortsweep.running.on_ray.cluster import Capacity, capacity
from sortsweep.running.on_ray.keeper import Updates, check_keeper, start_keeper
from sortsweep.running.on_ray.worker import Shared, run_job
from sortsweep.studies.project import Resources
from sortsweep.trial import Update

log = logging.getLogger(__name__)
_RETRIES = 3  # after a lost worker or node
_PENDING_FOR_AUTOSCALER = 64


class _Dispatch(Searcher):
    """Feeds Tune from the plan, which may have to wait for a result before it has more."""

    def __init__(self, plan: Plan, limit: int | None, deadline: float | None) -> None:
        super().__init__()
        self._plan, self._limit, self._deadline = plan, limit, deadline

    def suggest(self, trial_id: str) -> Any:
        if not self._plan.has_work or (self._deadline and time.time() > self._deadline):
            return Searcher.FINISHED
        if self._limit and len(self._plan.running) >= self._limit:
            return None
        job = self._plan.next_job()
        return {"job": job} if job else None

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """`_Watch` takes the results: Tune gives a searcher no cause for an error."""

    def __getstate__(self) -> dict[str, Any]:
        return {}  # Tune pickles it for a restore that is never used


class _KeepWorkers(FIFOScheduler):
    """Keeps idle workers, which Tune would end at each pause of a search.

    Starting one again, with torch, takes longer than many a trial.
    """

    def __init__(self, count: int) -> None:
        super().__init__()
        self._count = count

    def on_trial_add(self, tune_controller: Any, trial: Trial) -> None:
        tune_controller._actor_cache.increase_max(trial.placement_group_factory, self._count)
        self._count = 0


class _Watch(tune.Callback):
    def __init__(self, plan: Plan, on_change: Callable[[], None]) -> None:
        self._plan, self._on_change = plan, on_change
        self._warned: set[str] = set()

    def on_step_end(self, iteration: int, trials: list[Trial], **info: Any) -> None:
        self._on_change()

    def on_trial_complete(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        job, report = trial.config["job"], trial.last_result
        for warning in sorted(set(report["warnings"]) - self._warned):
            self._warned.add(warning)
            log.warning("%s %s: %s", job.study, job.label, warning)
        if report["out_of_time"]:
            self._plan.postpone(job.run)
        else:
            self._plan.end(job.run, report["failure"], report["traceback"])

    def on_trial_recover(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        job = trial.config["job"]
        log.warning("%s %s lost its worker, and goes on from its checkpoint.", job.study, job.label)

    def on_trial_error(
        self, iteration: int, trials: list[Trial], trial: Trial, **info: Any
    ) -> None:
        errors = Path(trial.error_file).read_text() if trial.error_file else None
        cause = f"its worker died {_RETRIES + 1} times, most likely for lack of memory"
        self._plan.end(trial.config["job"].run, cause, errors)

    def __getstate__(self) -> dict[str, Any]:
        return {}


def run_plan(
    plan: Plan,
    resources: Resources,
    scratch: Path,
    *,
    is_local: bool,
    wait: bool,
    deadline: float | None,
    commit: str | None,
    on_change: Callable[[int, Mapping[str, Update]], None],
) -> None:
    """Run jobs until none is left or the deadline passes. Ray must be connected."""
    kinds = {cell.study.kind for cell in plan.cells if cell.seeds}
    wants_gpu = any(kind.uses_gpu for kind in kinds)
    room = capacity(resources, wants_gpu=wants_gpu, wait=wait)
    log.info("Ray: %s.", _describe(room))
    keeper = start_keeper(plan.store)
    if not is_local:
        check_keeper(keeper, plan.store)
    updates = Updates(keeper)
    shared = Shared(
        keeper=keeper,
        data={
            digest: ray.put({name: np.asarray(a) for name, a in prepared.arrays().items()})
            for digest, prepared in plan.data_in_use().items()
        },
        threads=room.cpus,
        checkpoint_seconds=resources.checkpoint_seconds,
        deadline=deadline,
        commit=commit,
    )

    def needs(config: dict[str, Any]) -> tune.PlacementGroupFactory:
        kind = KINDS[config["job"].kind]
        gpus = (room.gpus and 1.0) if kind.runs_alone else room.gpus
        return tune.PlacementGroupFactory([{"CPU": room.cpus, "GPU": gpus * kind.uses_gpu}])

    # Idle workers would hold a shared cluster's GPUs, or those that another shape of trial needs.
    keep = is_local and (not room.gpus or len(kinds) == 1)
    pending = max(room.slots, _PENDING_FOR_AUTOSCALER if wait else 2)
    os.environ["TUNE_MAX_PENDING_TRIALS_PG"] = str(pending)
    logging.getLogger("ray").setLevel(logging.CRITICAL)
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)
    with _retrying_after_memory_kills(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="ray")
        tune.Tuner(
            tune.with_resources(tune.with_parameters(run_job, shared=shared), needs),
            tune_config=tune.TuneConfig(
                search_alg=_Dispatch(plan, resources.jobs, deadline),
                scheduler=_KeepWorkers(room.slots if keep else 0),
                num_samples=-1,
                reuse_actors=True,
                trial_name_creator=lambda trial: str(trial.trial_id),
                trial_dirname_creator=lambda trial: str(trial.trial_id),
            ),
            run_config=tune.RunConfig(
                name="sweep",
                storage_path=str(scratch),
                failure_config=tune.FailureConfig(max_failures=_RETRIES),
                callbacks=[_Watch(plan, lambda: on_change(room.slots, updates.take()))],
                verbose=0,
            ),
        ).fit()


def _retrying_after_memory_kills() -> AbstractContextManager[object]:
    """When Ray kills a worker to free memory, Tune would end the sweep, not retry the trial."""
    task_failed = RayActorManager._actor_task_failed

    def as_lost_worker(manager: Any, tracked_actor_task: Any, exception: Exception) -> None:
        if isinstance(exception, OutOfMemoryError):
            exception = RayActorError(error_msg=str(exception))
        task_failed(manager, tracked_actor_task, exception)

    return mock.patch.object(RayActorManager, "_actor_task_failed", as_lost_worker)


def _describe(room: Capacity) -> str:
    each = f"{room.cpus} CPU{'s' * (room.cpus > 1)}" + (f" and {room.gpus:g} GPU" * bool(room.gpus))
    return f"{room.slots} at a time, each on {each}" if room.slots else f"waiting for {each}"
