"""Run a plan's jobs on this machine without Ray: in this process, or side by side."""

import logging
import math
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice

from sortsweep.data import Prepared
from sortsweep.errors import UserError
from sortsweep.planning.jobs import Job
from sortsweep.running.allocator import keep_freed_memory
from sortsweep.running.attempt import Ending, attempt
from sortsweep.running.children import Children
from sortsweep.running.gpus import gpu_problem, gpus_are_off, visible_cards
from sortsweep.running.job_queue import JobQueue
from sortsweep.running.machine import trials_in_memory, usable_cpus
from sortsweep.running.options import Capacity, SweepOptions
from sortsweep.running.progress import Progress
from sortsweep.store import Store
from sortsweep.text import plural
from sortsweep.trial import Context, Update

log = logging.getLogger(__name__)
Report = Callable[[Update], None]


@dataclass(frozen=True)
class Trainer:
    """Trains a job and writes its record. `data` holds the prepared data sets by digest."""

    store: Store
    data: Mapping[str, Prepared]
    options: SweepOptions
    device: str = "cpu"

    def train(self, job: Job, report: Report = lambda _update: None) -> None:
        from sortsweep.running.execution import execute

        store, resources = self.store, self.options.resources
        context = Context(
            device=self.device if self.options.takes_gpu(job.kind, job.settings) else "cpu",
            load=partial(store.load_state, job.run, job.weights_of),
            save=partial(store.write_checkpoint, job.run),
            stop_at=job.stop_at,
            deadline=self.options.deadline,
            checkpoint_seconds=resources.checkpoint_seconds,
            report=report,
        )
        arrays = self.data[job.data["digest"]].arrays() if job.data else {}
        store.write_record(
            *execute(job, arrays, context, threads=resources.cpus, commit=self.options.commit)
        )

    def attempt(self, job: Job, report: Report) -> Ending:
        return attempt(partial(self.train, job, report))


def capacity(options: SweepOptions, *, wants_gpu: bool) -> Capacity:
    cpus, gpus = options.resources.cpus, options.resources.gpus if wants_gpu else 0
    if cpus > usable_cpus():
        raise UserError(
            f"A trial asks for {cpus} CPUs, but this command may use only "
            f"{plural(usable_cpus(), 'CPU')}. Lower --cpus, or `resources` in params.yaml."
        )
    share = (gpus or 1) if gpus != 0 and _has_gpu(is_required=bool(gpus)) else 0
    jobs = options.resources.jobs
    if not jobs and share in (0, 1):
        return Capacity(cpus, share, 1)
    fitting = [usable_cpus() // cpus, jobs or trials_in_memory()]
    if share:
        # --jobs alone shares the cards out, however many trials that puts on each.
        cards = len(visible_cards())
        fitting += [cards * int(1 / share + 1e-9)] if gpus else []
        share = gpus or 1 / math.ceil(min(fitting) / cards)
    return Capacity(cpus, share, min(fitting))


def _has_gpu(*, is_required: bool) -> bool:
    problem = gpu_problem()
    if problem and is_required:
        raise UserError(
            f"A trial asks for a GPU, but torch can use none here. {problem} "
            "To train on the CPU, pass --gpus 0."
        )
    if problem and shutil.which("nvidia-smi") and not gpus_are_off():
        log.warning("Torch cannot use this machine's GPU, so the CPU will train. %s", problem)
    return not problem


def prepare_process(room: Capacity) -> str:
    """Set this process up as Ray's workers are set up, and return the device to train on."""
    keep_freed_memory()
    return "cuda" if room.gpus else "cpu"


def run_jobs(queue: JobQueue, room: Capacity, progress: Progress) -> None:
    trainer = Trainer(queue.plan.store, queue.data_in_use(), queue.options, prepare_process(room))
    progress.begin(room, on_ray=False)

    def next_job() -> Job | None:
        if job := queue.next_job():
            progress.update({job.run: None})
        return job

    def hear(job: Job, message: Update | Ending) -> None:
        if isinstance(message, Update):
            progress.update({job.run: message})
            return
        queue.end(job, message)
        progress.update({})
        progress.between_trials()

    while room.slots == 1 and (job := next_job()):
        hear(job, ending := trainer.attempt(job, partial(hear, job)))
        if ending.ends_process and queue.has_work:
            log.warning("CUDA stays broken after that error, so a new process trains the rest.")
            break
    cards: Sequence[str | None] = visible_cards() if room.gpus else [None]
    with Children(trainer.attempt, list(islice(cycle(cards), room.slots))) as children:
        while True:
            while children.busy < room.slots and (job := next_job()):
                children.start(job)
            if not children.busy:
                return
            for heard in children.news():
                hear(*heard)
