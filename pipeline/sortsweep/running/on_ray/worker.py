"""What a Tune trial does on its worker."""

import warnings
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import ray

from sortsweep.planning.jobs import Job
from sortsweep.running.attempt import attempt
from sortsweep.running.gpus import gpu_problem
from sortsweep.running.options import SweepOptions
from sortsweep.trial import Context, Update


@dataclass(frozen=True)
class Shared:
    """What all the trials of a sweep have in common."""

    store: Any  # a StoreActor
    data: dict[str, Any]  # digest -> reference to the arrays, so a node fetches only what it uses
    options: SweepOptions


def run_job(config: dict[str, Any], shared: Shared) -> dict[str, Any]:
    """A trial's exception is returned, not raised, so that Tune can reuse the worker."""
    ending = attempt(partial(_run, config["job"], shared))
    if ending.ends_process:
        from ray import tune

        tune.report({"ending": ending})
        raise RuntimeError("CUDA is broken in this process, so Tune must not reuse it.")
    return {"ending": ending}


def granted_device() -> str:
    if not ray.get_gpu_ids():
        return "cpu"
    if problem := gpu_problem():  # on a node that joined after the sweep began, this is news
        warnings.warn(f"It trained on the CPU, not on its GPU. {problem}", stacklevel=1)
    return "cpu" if problem else "cuda"


def _report(store: Any, run: str, update: Update | None) -> None:
    with suppress(ray.exceptions.RayError):
        store.report.remote(run, update)


def _run(job: Job, shared: Shared) -> None:
    store, options = shared.store, shared.options
    _report(store, job.run, None)
    from sortsweep.running.execution import execute

    context = Context(
        device=granted_device(),
        load=lambda: ray.get(store.load_state.remote(job.run, job.weights_of)),
        save=lambda checkpoint: ray.get(store.write_checkpoint.remote(job.run, checkpoint)),
        stop_at=job.stop_at,
        deadline=options.deadline,
        checkpoint_seconds=options.resources.checkpoint_seconds,
        report=partial(_report, store, job.run),
    )
    arrays = ray.get(shared.data[job.data["digest"]]) if job.data else {}
    made = execute(job, arrays, context, threads=options.resources.cpus, commit=options.commit)
    ray.get(store.write_record.remote(*made))
