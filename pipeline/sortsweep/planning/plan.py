"""Hand out the missing runs of several studies, each once, as they become possible."""

import heapq
import itertools
import logging
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sortsweep.data import Prepared
from sortsweep.data.need import DataNeed
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.files import write_atomically
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.jobs import Job, Records
from sortsweep.planning.study_plan import StudyPlan
from sortsweep.planning.tuning import Sampler
from sortsweep.store import Store
from sortsweep.studies import Study, Where

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    job: Job
    cause: str
    log: Path | None


class Plan:
    """Without a sampler it changes nothing in the store, and no search gets new trials."""

    def __init__(
        self,
        studies: list[Study],
        store: Store,
        data: Mapping[DataNeed, Prepared],
        where: Where,
        sampler: Sampler | None = None,
    ) -> None:
        self.store, self.records, self._sampler = store, Records(store), sampler
        self.running: dict[str, Job] = {}
        self.failures: dict[str, Failure] = {}
        self.ended = 0
        self.seconds_trained = 0.0
        self._queue: list[tuple[bool, int, int, Job]] = []
        self._queued: set[str] = set()
        self._order = itertools.count()
        self._waiting: defaultdict[str, dict[CellPlan, StudyPlan]] = defaultdict(dict)
        self.studies = []
        for study in studies:
            needs = (study.kind.data(cell.settings) for cell in study.cells)
            cells = [
                CellPlan(study, cell, data.get(need) if need else None, self.records, where)
                for cell, need in zip(study.cells, needs, strict=True)
            ]
            self.studies.append(StudyPlan(study, cells, self.records))
            for cell in cells:
                self._enqueue(cell, self.studies[-1])

    @property
    def cells(self) -> list[CellPlan]:
        return [cell for study in self.studies for cell in study.cells]

    @property
    def has_work(self) -> bool:
        return bool(self._queue or self.running)

    def data_in_use(self) -> dict[str, Prepared]:
        """By digest, the data of the cells that have runs left."""
        waiting = (cell for cells in self._waiting.values() for cell in cells)
        return {cell.data.digest: cell.data for cell in waiting if cell.data}

    def next_job(self) -> Job | None:
        """A job to start now, if there is one."""
        if not self._queue:
            return None
        # Jobs that must run alone sort last, so only such a job can follow one.
        alone = self._queue[0][0]
        if alone and self.running:
            return None
        job = heapq.heappop(self._queue)[-1]
        self._queued.remove(job.run)
        self._discard_damaged_checkpoint(job)
        self.running[job.run] = job
        return job

    def end(self, run: str, cause: str | None = None, traceback: str | None = None) -> None:
        """Take note that a job has ended, and queue whatever its record makes possible."""
        job = self.running.pop(run)
        before, after = self.records.pop(run, None), self.records[run]
        if after:
            self.seconds_trained += max(0.0, after.seconds - (before.seconds if before else 0))
        self.ended += 1
        if not self.records.done(job):
            kept = self._keep_traceback(run, traceback)
            self.failures[run] = Failure(job, cause or "it ended without a record", kept)
            log.error("%s %s failed: %s", job.study, job.label, self.failures[run].cause)
            return
        for cell, study in self._waiting.pop(run, {}).items():
            self._enqueue(cell, study)

    def postpone(self, run: str) -> None:
        """Leave a job that ran out of time to a later command."""
        del self.running[run]

    def write_manifests(self, profile: str) -> None:
        for study in self.studies:
            self.store.write_manifest(study.manifest(profile))

    def discard_checkpoints_of_stopped_trials(self) -> None:
        for cell in self.cells:
            for candidate in cell.tuning.candidates if cell.tuning else []:
                run = candidate.job.run
                if candidate.stopped and run not in self._waiting:
                    self.store.checkpoint_path(run).unlink(missing_ok=True)

    def _enqueue(self, cell: CellPlan, study: StudyPlan) -> None:
        cell.advance(self._sampler)
        pending = cell.pending()
        example = study.example_job(cell) if cell.seeds and cell in study.showcases else None
        if example and not self.records.done(example):
            pending.append((0, example))
        for round_, job in pending:
            self._waiting[job.run][cell] = study
            if not any(job.run in taken for taken in (self._queued, self.running, self.failures)):
                self._queued.add(job.run)
                alone = KINDS[job.kind].runs_alone
                heapq.heappush(self._queue, (alone, round_, next(self._order), job))

    def _keep_traceback(self, run: str, traceback: str | None) -> Path | None:
        if traceback is None:
            return None
        try:
            write_atomically(self.store.failure_path(run), traceback.encode(errors="replace"))
        except UserError:
            return None  # a full disk may be why the run failed
        return self.store.failure_path(run)

    def _discard_damaged_checkpoint(self, job: Job) -> None:
        path = self.store.checkpoint_path(job.run)
        if not path.is_file():
            return
        try:
            with zipfile.ZipFile(path) as archive:  # torch's format, which torch reads unchecked
                damaged = archive.testzip() is not None
        except (zipfile.BadZipFile, OSError):
            damaged = True
        if damaged:
            log.warning("%s is damaged. That run starts again from its first step.", path)
            path.unlink()
