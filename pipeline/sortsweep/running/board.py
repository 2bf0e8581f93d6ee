"""Keep track of how far each running trial has come, in memory and in the store."""

import time
from collections.abc import Mapping
from dataclasses import replace

from sortsweep.planning import Plan
from sortsweep.planning.jobs import Job
from sortsweep.store.progress import ProgressWriter, RunProgress
from sortsweep.trial import Update


class Board:
    def __init__(self, plan: Plan, writer: ProgressWriter) -> None:
        self._plan, self._writer = plan, writer
        self.runs: dict[str, RunProgress] = {}

    def update(self, updates: Mapping[str, Update]) -> None:
        """Call it often, with the reports that have arrived since the last call."""
        running, now = self._plan.running, time.time()
        for run in self.runs.keys() - running.keys():
            del self.runs[run]
            self._writer.remove(run)
        for run, job in running.items():
            if run not in self.runs or run in updates:
                progress = self.runs.get(run) or _just_started(job, now)
                if run in updates:
                    progress = replace(progress, **vars(updates[run]), updated_at=now)
                self.runs[run] = progress
                self._writer.write(progress)


def _just_started(job: Job, now: float) -> RunProgress:
    return RunProgress(
        run=job.run,
        study=job.study,
        label=job.label,
        kind=job.kind,
        settings=job.settings,
        step=None,
        steps=None,
        loss=None,
        best_score=None,
        seconds_left=None,
        curve=[],
        started_at=now,
        updated_at=now,
    )
