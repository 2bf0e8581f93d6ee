"""Keep MLflow up to date during a sweep, from a process of its own.

A server that is slow or down then costs no training, and the driver never imports MLflow.
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO

from sortsweep.studies.project import Project

log = logging.getLogger(__name__)
_LAST_WAIT = 120.0  # seconds


@contextmanager
def live_tracking(project: Project, *, enabled: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call often, which warns once if tracking has failed."""
    warned = False

    def warn(output: IO[bytes]) -> None:
        nonlocal warned
        size = os.fstat(output.fileno()).st_size
        if size and not warned:
            warned = True
            lines = os.pread(output.fileno(), size, 0).decode(errors="replace").strip()
            cause = lines.rpartition("\n")[2]
            log.warning("%s No run is lost: `sortsweep track` catches up later.", cause)

    def tick() -> None:
        warn(failures)

    with tempfile.TemporaryFile() as failures:
        if not enabled:
            yield tick
            return
        with _track(project, "--follow", stdout=failures, stderr=subprocess.DEVNULL) as follower:
            # Training comes first, but a machine that is full must still get to the curves.
            os.setpriority(os.PRIO_PROCESS, follower.pid, os.nice(0) + 5)
            yield tick
        if "DVC_STAGE" in os.environ:
            return  # DVC's `track` stage comes next
    with (
        tempfile.TemporaryFile() as errors,
        _track(project, stdout=subprocess.DEVNULL, stderr=errors) as last,
    ):
        try:
            if last.wait(_LAST_WAIT) != 0:
                warn(errors)
        except subprocess.TimeoutExpired:
            log.warning("MLflow is behind. `sortsweep track` brings it up to date.")


@contextmanager
def _track(
    project: Project, *options: str, stdout: IO[bytes] | int, stderr: IO[bytes] | int
) -> Iterator["subprocess.Popen[bytes]"]:
    """`sortsweep track`, killed at the end: the next one completes whatever it had begun."""
    command = [sys.executable, "-P", "-m", "sortsweep", "track", "--profile", project.profile.name]
    with subprocess.Popen(
        [*command, *options],
        cwd=project.folder,
        stdin=subprocess.PIPE,
        stdout=stdout,
        stderr=stderr,
    ) as process:
        try:
            yield process
        finally:
            process.kill()
