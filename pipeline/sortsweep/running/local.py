"""Run a plan's jobs in this process, one after another, without Ray."""

import logging
import multiprocessing
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from multiprocessing.connection import Connection

from sortsweep.data import Prepared
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning import Plan
from sortsweep.planning.jobs import Job
from sortsweep.running.allocator import keep_freed_memory
from sortsweep.running.attempt import Ending, Endings, attempt
from sortsweep.running.gpus import gpu_problem, gpus_are_off
from sortsweep.running.machine import usable_cpus
from sortsweep.running.orders import Capacity, Observer, Orders
from sortsweep.running.run_files import RunFiles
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
    orders: Orders
    device: str = "cpu"

    def train(self, job: Job, report: Report = lambda _update: None) -> None:
        from sortsweep.running.execution import execute

        files, resources = RunFiles(self.store), self.orders.resources
        context = Context(
            device=self.device if KINDS[job.kind].uses_gpu else "cpu",
            load=partial(files.load, job.run, job.weights_of),
            save=partial(files.save, job.run),
            stop_at=job.stop_at,
            deadline=self.orders.deadline,
            checkpoint_seconds=resources.checkpoint_seconds,
            report=report,
        )
        arrays = self.data[job.data["digest"]].arrays() if job.data else {}
        files.finish(
            *execute(job, arrays, context, threads=resources.cpus, commit=self.orders.commit)
        )

    def attempt(self, job: Job, report: Report) -> Ending:
        return attempt(partial(self.train, job, report))


def capacity(orders: Orders, *, wants_gpu: bool) -> Capacity:
    cpus, gpus = orders.resources.cpus, orders.resources.gpus if wants_gpu else 0
    if cpus > usable_cpus():
        raise UserError(
            f"A trial asks for {cpus} CPUs, but this command may use only "
            f"{plural(usable_cpus(), 'CPU')}. Lower --cpus, or `resources` in params.yaml."
        )
    if gpus == 0:
        return Capacity(cpus, 0, 1)
    problem = gpu_problem()
    if problem and gpus:
        raise UserError(
            f"A trial asks for a GPU, but torch can use none here. {problem} "
            "To train on the CPU, pass --gpus 0."
        )
    if problem and shutil.which("nvidia-smi") and not gpus_are_off():
        log.warning("Torch cannot use this machine's GPU, so the CPU will train. %s", problem)
    return Capacity(cpus, 0 if problem else 1, 1)


def prepare_process(room: Capacity) -> str:
    """Set this process up as Ray's workers are set up, and return the device to train on."""
    keep_freed_memory()
    return "cuda" if room.gpus else "cpu"


def run_plan(plan: Plan, orders: Orders, room: Capacity, observer: Observer) -> None:
    trainer = Trainer(plan.store, plan.data_in_use(), orders, prepare_process(room))
    endings, run = Endings(plan), trainer.attempt
    observer.begin(room, on_ray=False)
    with ExitStack() as stand_ins:
        while not (orders.deadline and time.time() > orders.deadline) and (job := plan.next_job()):
            observer.update({job.run: None})
            ending = run(job, partial(_tell, observer, job.run))
            endings.take(job, ending)
            observer.update({})
            observer.between_trials()
            if ending.broke_cuda and plan.has_work:
                log.warning("CUDA stays broken after that error, so a new process trains the rest.")
                stand_ins.close()
                run = stand_ins.enter_context(_StandIn(trainer)).attempt


def _tell(observer: Observer, run: str, update: Update) -> None:
    observer.update({run: update})


class _StandIn:
    """A child process that trains in place of this one."""

    def __init__(self, trainer: Trainer) -> None:
        fresh = multiprocessing.get_context("spawn")
        self._pipe, theirs = fresh.Pipe()
        self._process = fresh.Process(target=_serve, args=(trainer, theirs))
        self._process.start()
        theirs.close()

    def __enter__(self) -> "_StandIn":
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def attempt(self, job: Job, report: Report) -> Ending:
        try:
            self._pipe.send(job)
            while not isinstance(message := self._pipe.recv(), Ending):
                report(message)
        except (EOFError, ConnectionError):
            return Ending(failure="its process died", broke_cuda=True)
        return message


def _serve(trainer: Trainer, pipe: Connection) -> None:
    keep_freed_memory()
    # If the parent is killed, the next report finds the pipe closed, and that ends this process.
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            pipe.send(trainer.attempt(pipe.recv(), pipe.send))
