"""Run one job in this process, and make its record."""

import hashlib
import importlib.metadata
import math
import os
import pkgutil
import platform
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import torch
from threadpoolctl import threadpool_limits

from sortsweep.experiments.catalog import KINDS
from sortsweep.parts import plugins
from sortsweep.planning.estimates import Probe
from sortsweep.planning.jobs import Job
from sortsweep.store.records import Record
from sortsweep.training.precision import make_deterministic
from sortsweep.trial import Arrays, Context, Result, Trial

_PACKAGES = ("sortsweep", "torch", "numpy", "numba", "triton", "scikit-learn")


def execute(
    job: Job, arrays: Arrays, context: Context, *, threads: int, commit: str | None
) -> tuple[Record, bytes | None]:
    """The job's record, and its weights if it has any."""
    kind = KINDS[job.kind]
    if kind.revisions(job.settings) != job.revisions:
        raise RuntimeError("Its code changed after the sweep began. Give the command again.")
    trial: Trial = pkgutil.resolve_name(kind.trial)
    start = time.perf_counter()
    with fresh_state(threads):
        result = trial(dict(job.settings), arrays, context)
    record = Record(
        run=job.run,
        kind=job.kind,
        settings=job.settings,
        data=job.data,
        revisions=job.revisions,
        **_findings(result, plugins.file_digests(job.settings)),
        seconds=round(result.earlier_seconds + time.perf_counter() - start, 3),
        finished_at=datetime.now(UTC).isoformat(timespec="seconds"),
        versions=_versions(),
        hardware=hardware(context.device, threads),
        commit=commit,
        study=job.study,
        weights=hashlib.sha256(result.weights).hexdigest() if result.weights else None,
    )
    return record, result.weights


class Timer:
    """Times a probe as a trial would run it."""

    def __init__(self, threads: int, device: str) -> None:
        self._threads, self._device = threads, device

    def seconds(self, probe: Probe) -> float:
        with fresh_state(self._threads):
            function = pkgutil.resolve_name(probe.function)
            return float(function(probe.settings, probe.arrays, self._device))

    def hardware(self) -> str:
        found = hardware(self._device, self._threads)
        return str(found["gpu"] or found["cpu"])


def fresh_state(threads: int) -> threadpool_limits:
    """Undo what an earlier trial in this process may have set. Use it as a context."""
    torch.set_num_threads(threads)
    torch.set_default_dtype(torch.float32)
    torch.set_grad_enabled(True)
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False  # its default rounds a convolution's inputs to 10 bits
    make_deterministic(False)
    # Deterministic mode needs this, and cuBLAS reads it once, maybe in an earlier trial.
    os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
    torch.backends.cudnn.benchmark = False
    torch.backends.cudnn.deterministic = True
    torch.manual_seed(0)
    return threadpool_limits(threads, user_api="blas")


def hardware(device: str, threads: int) -> dict[str, Any]:
    return {
        "cpu": _processor(),
        "threads": threads,
        "gpu": torch.cuda.get_device_name() if device == "cuda" else None,
        "platform": f"{platform.system()} {platform.machine()}",
    }


def _findings(result: Result, plugin_files: dict[str, str]) -> dict[str, Any]:
    """A result in strict JSON: a metric that is not finite makes the run a diverged one."""
    finite = {name: float(v) for name, v in result.metrics.items() if math.isfinite(v)}
    lost = [name for name in result.metrics if name not in finite]
    reason = {"reason": f"{', '.join(lost)} came out as NaN or infinite"} if lost else {}
    return {
        "outcome": "diverged" if lost else result.outcome,
        "metrics": finite,
        "curve": result.curve,
        "details": result.details
        | reason
        | ({"plugin_files": plugin_files} if plugin_files else {}),
    }


def _processor() -> str:
    if sys.platform == "linux":
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.processor() or platform.machine()


def _versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    return versions
