"""What a Tune trial does on its worker."""

import traceback
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import ray

from sortsweep.planning.jobs import Job
from sortsweep.trial import Context, OutOfTime, Update


@dataclass(frozen=True)
class Shared:
    """What all the trials of a sweep have in common."""

    keeper: Any
    data: dict[str, Any]  # digest -> reference to the arrays, so a node fetches only what it uses
    threads: int
    checkpoint_seconds: float
    deadline: float | None
    commit: str | None


def run_job(config: dict[str, Any], shared: Shared) -> dict[str, Any]:
    """An exception is returned, not raised: it would only recur. Tune retries lost workers."""
    report: dict[str, Any] = {"failure": None, "traceback": None, "out_of_time": False}
    with warnings.catch_warnings(record=True) as caught:
        try:
            _run(config["job"], shared)
        except OutOfTime:
            report["out_of_time"] = True
        except Exception as raised:
            error = getattr(raised, "cause", None) or raised  # what the keeper itself raised
            report["failure"] = f"{type(error).__name__}: {error}"
            report["traceback"] = traceback.format_exc()
    return report | {"warnings": list(dict.fromkeys(str(w.message) for w in caught))}


def granted_device() -> str:
    import torch

    return "cuda" if ray.get_gpu_ids() and torch.cuda.is_available() else "cpu"


def _report(keeper: Any, run: str, update: Update) -> None:
    with suppress(ray.exceptions.RayError):
        keeper.report.remote(run, update)


def _run(job: Job, shared: Shared) -> None:
    from sortsweep.running.execution import execute

    keeper, device = shared.keeper, granted_device()
    if ray.get_gpu_ids() and device == "cpu":
        warnings.warn(
            "Ray gave a trial a GPU that torch cannot use; it ran on the CPU.", stacklevel=1
        )
    context = Context(
        device=device,
        load=lambda: ray.get(keeper.load.remote(job.run, job.weights_of)),
        save=lambda checkpoint: ray.get(keeper.save.remote(job.run, checkpoint)),
        stop_at=job.stop_at,
        deadline=shared.deadline,
        checkpoint_seconds=shared.checkpoint_seconds,
        report=lambda update: _report(keeper, job.run, update),
    )
    arrays = ray.get(shared.data[job.data["digest"]]) if job.data else {}
    record, weights = execute(job, arrays, context, threads=shared.threads, commit=shared.commit)
    ray.get(keeper.finish.remote(record, weights))
