"""Keep MLflow up to date during a sweep, from a process of its own, which runs `follower.py`.

A server that is slow or down then costs no training, and the driver never imports MLflow.
"""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from sortsweep.studies.project import Project

log = logging.getLogger(__name__)
_LAST_WAIT = 120.0  # seconds


@contextmanager
def live_tracking(project: Project, *, enabled: bool) -> Iterator[Callable[[], None]]:
    """Yield a function to call often, which warns once if tracking has failed."""
    if not enabled:
        yield lambda: None
        return
    warned = False

    def warn() -> None:
        nonlocal warned
        if not warned and (lines := os.pread(failures.fileno(), 1000, 0).splitlines()):
            warned, cause = True, lines[0].decode(errors="replace")
            log.warning("%s No run is lost: `sortsweep track` catches up later.", cause)

    command = [sys.executable, "-P", "-m", "sortsweep", "track", "--follow"]
    with (
        tempfile.TemporaryFile() as failures,
        subprocess.Popen(
            [*command, "--profile", project.profile.name],
            cwd=project.folder,
            stdin=subprocess.PIPE,
            stdout=failures,
            stderr=subprocess.DEVNULL,
        ) as follower,
    ):
        try:
            # Training comes first, but a machine that is full must still get to the curves.
            os.setpriority(os.PRIO_PROCESS, follower.pid, os.nice(0) + 5)
            yield warn
            if "DVC_STAGE" not in os.environ:  # there the `track` stage comes next
                with suppress(subprocess.TimeoutExpired):
                    follower.communicate(b"finish", _LAST_WAIT)
                warn()
                if follower.returncode != 0:
                    log.warning("MLflow is behind. `sortsweep track` brings it up to date.")
        finally:
            follower.kill()  # the next `track` completes whatever it had begun
