"""Hand out a plan's missing runs, each once, as they become possible."""

import heapq
import itertools
import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from sortsweep.data import Prepared
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.files import is_whole_archive
from sortsweep.planning import Job, Plan
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.tuning import Sampler
from sortsweep.planning.workspace import Workspace
from sortsweep.running.attempt import Ending
from sortsweep.running.options import SweepOptions
from sortsweep.store.uses import Uses

log = logging.getLogger(__name__)
_MOST_DEATHS = 4  # of one run's workers
_FIRST = -2  # a round before the plan's own
_PUBLISH_EVERY = 15.0  # seconds


@dataclass(frozen=True)
class Failure:
    job: Job
    cause: str
    log: Path | None


class JobQueue:
    """It moves the plan on, and writes to the store. Whoever makes one holds the store's lock."""

    def __init__(self, plan: Plan, options: SweepOptions) -> None:
        self.plan, self.options, self._store = plan, options, plan.store
        self.running: dict[str, Job] = {}
        self.failures: dict[str, Failure] = {}
        self.ended, self.seconds_trained = 0, 0.0
        self.allow(options.resources.jobs)
        self._heap: list[tuple[bool, int, int, Job]] = []
        self._queued: set[str] = set()
        self._order = itertools.count()
        self._waiting: defaultdict[str, dict[CellPlan, None]] = defaultdict(dict)  # by run
        self._deaths: Counter[str] = Counter()
        self._warned: set[str] = set()
        self._published, self._due = 0, 0.0
        for cell in plan.cells:
            self._enqueue(cell)

    @property
    def has_work(self) -> bool:
        return bool(self._heap or self.running)

    def data_in_use(self) -> dict[str, Prepared]:
        """By digest, the data of the cells that have runs left."""
        waiting = (cell for cells in self._waiting.values() for cell in cells)
        return {cell.data.digest: cell.data for cell in waiting if cell.data}

    def next_job(self) -> Job | None:
        """A job to start now, if there is one."""
        if not self._heap or self.options.out_of_time:
            return None
        # Jobs that must run alone sort last, so only such a job can follow one.
        most = 1 if self._heap[0][0] else self._limit
        if most and len(self.running) >= most:
            return None
        job = heapq.heappop(self._heap)[-1]
        self._queued.remove(job.run)
        _discard_if_damaged(self._store.checkpoint_path(job.run))
        self._store.failure_path(job.run).unlink(missing_ok=True)
        self.running[job.run] = job
        return job

    def end(self, job: Job, ending: Ending) -> None:
        """Take note that a job has ended, and queue whatever its record makes possible."""
        del self.running[job.run]
        for warning in (each for each in ending.warnings if each not in self._warned):
            self._warned.add(warning)
            log.warning("%s %s: %s", job.study, job.label, warning)
        if ending.out_of_time:
            return
        records = self.plan.records
        before, after = records.pop(job.run, None), records[job.run]
        if after:
            self.seconds_trained += max(0.0, after.seconds - (before.seconds if before else 0))
        self.ended += 1
        if not records.done(job):
            self._fail(job, ending.failure or "it ended without a record", ending.traceback)
            return
        for cell in self._waiting.pop(job.run, {}):
            self._enqueue(cell)

    def lose(self, job: Job, error: str | None) -> None:
        """The job goes on from its checkpoint on another worker, unless too many have died."""
        self._deaths[job.run] += 1
        if self._deaths[job.run] < _MOST_DEATHS:
            self._push(self.running.pop(job.run), _FIRST)
            log.warning(
                "%s %s lost its worker, and goes on from its checkpoint.", job.study, job.label
            )
            return
        cause = f"its worker died {_MOST_DEATHS} times, most likely for lack of memory"
        self.end(job, Ending(failure=cause, traceback=error))
        self._limit = self._allowed  # the others may well fit without it

    def allow(self, trials: int | None) -> None:
        """Run at most this many trials at a time."""
        self._limit = self._allowed = trials

    def make_room(self, trials: int) -> None:
        """Run at most this many trials at a time, because memory ran out with more."""
        if trials >= 1 and (self._limit is None or trials < self._limit):
            self._limit = trials
            log.warning("Memory ran out, so the sweep goes on with %d at a time.", trials)

    def publish(self) -> None:
        """Write the manifests, with which the store can report by itself."""
        self._published, self._due = self.ended, time.monotonic() + _PUBLISH_EVERY
        manifests, project = self.plan.manifests(), self.plan.project
        Uses(self._store.folder, project.main_folder).add(manifests)
        variants = {study.name for study in self.plan.studies if study.is_variant}
        Workspace(project).remember([each for each in manifests if each.study not in variants])

    def publish_if_due(self) -> None:
        if self.ended != self._published and time.monotonic() >= self._due:
            self.publish()

    def discard_checkpoints_of_stopped_trials(self) -> None:
        for cell in self.plan.cells:
            for candidate in cell.tuning.candidates if cell.tuning else []:
                if candidate.stopped and candidate.job.run not in self._waiting:
                    self._store.checkpoint_path(candidate.job.run).unlink(missing_ok=True)

    def _enqueue(self, cell: CellPlan) -> None:
        cell.advance(_sampler)
        for round_, job in cell.pending():
            self._waiting[job.run][cell] = None
            if not any(job.run in taken for taken in (self._queued, self.running, self.failures)):
                self._push(job, round_)

    def _push(self, job: Job, round_: int) -> None:
        self._queued.add(job.run)
        heapq.heappush(self._heap, (KINDS[job.kind].runs_alone, round_, next(self._order), job))

    def _fail(self, job: Job, cause: str, traceback: str | None) -> None:
        log.error("%s %s failed: %s", job.study, job.label, cause)
        try:
            self._store.write_failure(job.run, cause, traceback)
        except UserError:  # a full disk may be why the run failed
            traceback = None
        kept_in = self._store.failure_path(job.run) if traceback else None
        self.failures[job.run] = Failure(job, cause, kept_in)


def _sampler() -> Sampler:
    """Optuna is imported only when a search has a question that its stored log cannot answer."""
    from sortsweep.running import sampler

    return sampler


def _discard_if_damaged(checkpoint: Path) -> None:
    if checkpoint.is_file() and not is_whole_archive(checkpoint):
        log.warning("%s is damaged. That run starts again from its first step.", checkpoint)
        checkpoint.unlink()
