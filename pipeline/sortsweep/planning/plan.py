"""Hand out the missing runs of several studies, each once, as they become possible."""

import heapq
import itertools
import logging
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from sortsweep.data import Prepared
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.cell_plan import CellPlan
from sortsweep.planning.datasets import Available
from sortsweep.planning.jobs import Job, Records
from sortsweep.planning.study_plan import StudyPlan
from sortsweep.planning.tuning import Sampler
from sortsweep.planning.workspace import Workspace
from sortsweep.store.manifests import Manifest
from sortsweep.studies import Study, Where
from sortsweep.studies.project import Project

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Failure:
    job: Job
    cause: str
    log: Path | None


class Plan:
    """Which runs each cell needs, and which of them exist. Every command asks this class.

    Without a sampler it changes nothing in the store, and no search gets new trials. Without
    history, a cell whose data is not prepared counts as not done, and none as out of date.
    """

    def __init__(
        self,
        studies: list[Study],
        project: Project,
        data: Available,
        where: Where,
        sampler: Sampler | None = None,
        *,
        with_history: bool = True,
        records: Records | None = None,
    ) -> None:
        store, self._workspace = project.store, Workspace(project)
        self.store, self._sampler = store, sampler
        self.records = Records(store) if records is None else records
        self.running: dict[str, Job] = {}
        self.failures: dict[str, Failure] = {}
        self.ended = 0
        self.seconds_trained = 0.0
        self._queue: list[tuple[bool, int, int, Job]] = []
        self._queued: set[str] = set()
        self._order = itertools.count()
        self._waiting: defaultdict[str, dict[CellPlan, StudyPlan]] = defaultdict(dict)
        self.studies = [
            StudyPlan(
                study,
                data,
                self.records,
                where,
                self._workspace.last_manifest(study.name)
                if with_history and not study.is_variant
                else None,
                is_run=sampler is not None,
            )
            for study in studies
        ]
        for study_plan in self.studies:
            for cell in study_plan.cells:
                self._enqueue(cell, study_plan)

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
        self.store.failure_path(job.run).unlink(missing_ok=True)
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
            cause = cause or "it ended without a record"
            self.failures[run] = Failure(job, cause, self._keep_failure(run, cause, traceback))
            log.error("%s %s failed: %s", job.study, job.label, self.failures[run].cause)
            return
        for cell, study in self._waiting.pop(run, {}).items():
            self._enqueue(cell, study)

    def postpone(self, run: str) -> None:
        """Leave a job that ran out of time to a later command."""
        del self.running[run]

    def manifests(self) -> list[Manifest]:
        return [study.manifest(self._workspace.project.profile.name) for study in self.studies]

    def write_manifests(self) -> None:
        for study, manifest in zip(self.studies, self.manifests(), strict=True):
            if not study.study.is_variant:
                self._workspace.remember(manifest)
        self._workspace.forget_deleted_studies()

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

    def _keep_failure(self, run: str, cause: str, traceback: str | None) -> Path | None:
        """The file that holds its traceback, if it has one."""
        try:
            self.store.write_failure(run, cause, traceback)
        except UserError:
            return None  # a full disk may be why the run failed
        return self.store.failure_path(run) if traceback else None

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
