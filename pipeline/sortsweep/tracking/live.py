"""Keep MLflow up to date during a sweep, from a process of its own.

A server that is slow or down then costs no training, and the driver never imports MLflow.
"""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sortsweep.planning import Plan
from sortsweep.studies.project import Project

log = logging.getLogger(__name__)
_FIRST_AFTER, _THEN_EVERY, _LAST_WAIT = 30.0, 60.0, 120.0  # seconds


class _Tracker:
    def __init__(self, project: Project, plan: Plan, publish: Callable[[], None]) -> None:
        self._project, self._plan, self._publish = project, plan, publish
        self._due = time.monotonic() + _FIRST_AFTER
        self._ended_when_tracked = 0
        self._process: subprocess.Popen[bytes] | None = None
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`
        self._warned = False

    def tick(self, enabled: bool) -> None:
        if time.monotonic() < self._due or self._plan.ended == self._ended_when_tracked:
            return
        self._due = time.monotonic() + _THEN_EVERY
        self._publish()  # also for a report in mid-campaign
        if enabled and self._wait(0):
            self._start()

    def finish(self) -> None:
        if self._wait(_LAST_WAIT):
            self._start()
        if not self._wait(_LAST_WAIT):
            log.warning("MLflow is behind. `sortsweep track` brings it up to date.")

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._errors.close()

    def _start(self) -> None:
        self._ended_when_tracked = self._plan.ended
        self._errors.seek(0)
        self._errors.truncate()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "sortsweep", "track"],
            cwd=self._project.root,
            stdout=subprocess.DEVNULL,
            stderr=self._errors,
        )

    def _wait(self, seconds: float) -> bool:
        """Whether the last process has ended."""
        if self._process is None:
            return True
        try:
            failed = self._process.wait(seconds) != 0
        except subprocess.TimeoutExpired:
            return False
        self._process = None
        if failed and not self._warned:
            self._warned = True
            self._errors.seek(0)
            cause = self._errors.read().decode(errors="replace").strip().rpartition("\n")[2]
            log.warning("%s No run is lost: `sortsweep track` catches up later.", cause)
        return True


@contextmanager
def live_tracking(
    project: Project, plan: Plan, publish: Callable[[], None], *, enabled: bool
) -> Iterator[Callable[[], None]]:
    """Yield a function to call often. Now and then it has `publish` write the manifests."""
    tracker = _Tracker(project, plan, publish)
    try:
        yield lambda: tracker.tick(enabled)
        if enabled and "DVC_STAGE" not in os.environ:  # DVC's `track` stage comes next
            tracker.finish()
    finally:
        tracker.stop()
