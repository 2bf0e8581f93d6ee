"""Keep track of how far each running trial has come, in memory and in the store."""

import time
from dataclasses import replace

from sortsweep.planning import Plan
from sortsweep.planning.jobs import Job
from sortsweep.running.orders import Updates
from sortsweep.store.progress import ProgressWriter, RunProgress


class Board:
    def __init__(self, plan: Plan, writer: ProgressWriter) -> None:
        self._plan, self._writer = plan, writer
        self.runs: dict[str, RunProgress] = {}

    def update(self, updates: Updates) -> None:
        """Call it often, with the reports that have arrived since the last call."""
        running, now = self._plan.running, time.time()
        for run in self.runs.keys() - running.keys():
            del self.runs[run]
            self._writer.remove(run)
        for run, update in updates.items():
            if run in running:  # a report may arrive after its trial has ended
                progress = self.runs.get(run) or _just_started(running[run], now)
                self.runs[run] = replace(progress, **vars(update) if update else {}, updated_at=now)
                self._writer.write(self.runs[run])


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
