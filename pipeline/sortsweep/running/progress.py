"""Tell the user how many runs are done, how far the others are, and how long the rest takes."""

import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from sortsweep.running.job_queue import JobQueue
from sortsweep.running.options import Capacity
from sortsweep.running.screen import Screen, screen_of
from sortsweep.store.progress import ProgressWriter, RunProgress, progress_writer
from sortsweep.text import duration
from sortsweep.trial import Update

log = logging.getLogger(__name__)
_REDRAW = 0.5  # seconds between two drawings in a terminal
_FIRST_IN_LOG, _RAREST_IN_LOG = 15.0, 300.0  # seconds. In between, it thins out
_MOST_TRIALS_IN_LOG = 8
# By run, the latest report. None says that the trial has begun, and has not reported yet.
Updates = Mapping[str, Update | None]


class Progress:
    """A terminal gets lines that are redrawn in place, and a log gets them now and then.

    The store gets a file for each running trial, which other commands read.
    """

    def __init__(
        self,
        queue: JobQueue,
        writer: ProgressWriter,
        screen: Screen | None,
        on_change: Callable[[], None],
    ) -> None:
        self._queue, self._plan, self._writer, self._screen = queue, queue.plan, writer, screen
        self._on_change = on_change
        self._trials: dict[str, RunProgress] = {}
        self._work_at_start = self._work_left()
        self._started = time.monotonic()
        self._due = self._started + (0 if screen else _FIRST_IN_LOG)
        self._slots, self._in_this_process = 1, True
        self._summary_at: tuple[int, str] = (-1, "")
        if screen:
            screen.draw([f"{self._counts()}. Getting ready to train."])

    def begin(self, room: Capacity, *, on_ray: bool) -> None:
        self._slots, self._in_this_process = max(room.slots, 1), not on_ray and room.slots == 1
        if self._in_this_process:
            how = f"Training in this process: one run at a time, on {room.each()}"
        elif room.slots:
            ray = "with" if on_ray else "without"
            how = f"Training {ray} Ray: {room.slots} at a time, each on {room.each()}"
        else:
            how = f"Ray is waiting for {room.each()} on one node"
        log.info("%s. %s.", self._counts(), how)

    def update(self, updates: Updates) -> None:
        """Called often, also from inside a trial. It must be quick, and must not raise."""
        self._take(updates)
        if time.monotonic() < self._due or not self._queue.has_work:
            return
        in_log = min(max((time.monotonic() - self._started) / 3, _FIRST_IN_LOG), _RAREST_IN_LOG)
        self._due = time.monotonic() + (_REDRAW if self._screen else in_log)
        if not self._screen:
            log.info("\n".join(self._lines(_MOST_TRIALS_IN_LOG)))
        elif not self._in_this_process:
            self._screen.draw(self._lines(max(1, shutil.get_terminal_size().lines - 4)))
        else:
            # One line, since a plug-in or a debugger may write to the same terminal.
            done, runs = self._runs()
            trials = map(trial_line, self._trials.values())
            self._screen.draw([f"[{done:,}/{runs:,}] {line}" for line in trials])

    def between_trials(self) -> None:
        """Called after a trial has ended, or more often, and never from inside one."""
        self._queue.publish_if_due()
        self._on_change()

    def close(self) -> None:
        log.info("%s, in %s.", self._counts(), duration(time.monotonic() - self._started))

    def _take(self, updates: Updates) -> None:
        running, now = self._queue.running, time.time()
        for run in self._trials.keys() - running.keys():
            del self._trials[run]
            self._writer.remove(run)
        for run, update in updates.items():
            if job := running.get(run):  # a report may arrive after its trial has ended
                begun = RunProgress(run, job.study, job.label, job.kind, job.settings, now, now)
                figures = vars(update) if update else {}
                self._trials[run] = replace(self._trials.get(run, begun), **figures, updated_at=now)
                self._writer.write(self._trials[run])

    def _lines(self, most_trials: int) -> list[str]:
        trials = list(self._trials.values())
        lines = [self._summary(), *(f"  {trial_line(each)}" for each in trials[:most_trials])]
        if len(trials) > most_trials:
            lines.append(f"  ... and {len(trials) - most_trials:,} more.")
        return lines

    def _summary(self) -> str:
        """It visits every cell, so it is kept until another trial ends."""
        queue = self._queue
        if self._summary_at[0] != queue.ended:
            left = self._work_left()
            done, estimate = self._work_at_start - left, ""
            if done > 0 and left > 0:
                # By the trials' own time: the clock's would count Ray's start in every run.
                seconds = queue.seconds_trained * left / done / self._slots
                estimate = f", about {duration(seconds)} left"
            self._summary_at = (queue.ended, f"{self._counts()}{estimate}.")
        return self._summary_at[1]

    def _work_left(self) -> float:
        return sum(cell.work_left() for cell in self._plan.cells)

    def _runs(self) -> tuple[int, int]:
        cells = self._plan.cells
        return sum(cell.runs_done for cell in cells), sum(len(cell.seeds) for cell in cells)

    def _counts(self) -> str:
        cells, (done, runs) = self._plan.cells, self._runs()
        names = [study.name for study in self._plan.studies]
        text = f"{names[0] if len(names) == 1 else 'All studies'}: {done:,} of {runs:,} runs done"
        if tuning := sum(cell.tuning_runs for cell in cells):
            text += f", {sum(cell.tuning_done for cell in cells):,} of {tuning:,} tuning runs"
        failed = len(self._queue.failures)
        return f"{text}, {failed:,} failed" if failed else text


def trial_line(trial: RunProgress) -> str:
    """The figures come first, since a narrow terminal cuts the end of a line off."""
    if trial.step is None:
        figures = [f"running for {duration(time.time() - trial.started_at)}"]
    else:
        figures = [f"step {trial.step:,}/{trial.steps:,}"]
    if trial.loss is not None:
        figures.append(f"loss {trial.loss:.4g}")
    if trial.best_score is not None:
        figures.append(f"best validation {trial.best_score:.4g}")
    if trial.seconds_left is not None:
        figures.append(f"{duration(trial.seconds_left)} left")
    return f"{', '.join(figures)}: {trial.study} {trial.label}"


@contextmanager
def watching(queue: JobQueue, on_change: Callable[[], None]) -> Iterator[Progress]:
    with progress_writer(queue.plan.store) as writer, screen_of(sys.stderr) as screen:
        progress = Progress(queue, writer, screen, on_change)
        yield progress
    progress.close()
