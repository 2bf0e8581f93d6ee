"""Tell the user how many runs are done, how far the others are, and how long the rest takes."""

import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sortsweep.planning import Plan
from sortsweep.running.board import Board
from sortsweep.running.orders import Capacity, Updates
from sortsweep.running.screen import Screen, screen_of
from sortsweep.store.progress import RunProgress, progress_writer
from sortsweep.text import duration

log = logging.getLogger(__name__)
_REDRAW = 0.5  # seconds between two drawings in a terminal
_FIRST_IN_LOG, _THEN_IN_LOG = 120.0, 300.0  # seconds
_MOST_TRIALS_IN_LOG = 8


class Progress:
    """A terminal gets lines that are redrawn in place, and a log gets them now and then."""

    def __init__(
        self, plan: Plan, board: Board, screen: Screen | None, on_change: Callable[[], None]
    ) -> None:
        self._plan, self._board, self._screen = plan, board, screen
        self.between_trials = on_change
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
        self._board.update(updates)
        if time.monotonic() < self._due or not self._plan.has_work:
            return
        self._due = time.monotonic() + (_REDRAW if self._screen else _THEN_IN_LOG)
        if not self._screen:
            log.info("\n".join(self._lines(_MOST_TRIALS_IN_LOG)))
        elif not self._in_this_process:
            self._screen.draw(self._lines(max(1, shutil.get_terminal_size().lines - 4)))
        else:
            # One line, since a plug-in or a debugger may write to the same terminal.
            done, runs = self._runs()
            trials = map(trial_line, self._board.runs.values())
            self._screen.draw([f"[{done:,}/{runs:,}] {line}" for line in trials])

    def close(self) -> None:
        log.info("%s, in %s.", self._counts(), duration(time.monotonic() - self._started))

    def _lines(self, most_trials: int) -> list[str]:
        trials = list(self._board.runs.values())
        lines = [self._summary(), *(f"  {trial_line(each)}" for each in trials[:most_trials])]
        if len(trials) > most_trials:
            lines.append(f"  ... and {len(trials) - most_trials:,} more.")
        return lines

    def _summary(self) -> str:
        """It visits every cell, so it is kept until another trial ends."""
        plan = self._plan
        if self._summary_at[0] != plan.ended:
            left = self._work_left()
            done, estimate = self._work_at_start - left, ""
            if done > 0 and left > 0:
                # By the trials' own time: the clock's would count Ray's start in every run.
                seconds = plan.seconds_trained * left / done / self._slots
                estimate = f", about {duration(seconds)} left"
            self._summary_at = (plan.ended, f"{self._counts()}{estimate}.")
        return self._summary_at[1]

    def _work_left(self) -> float:
        return sum(cell.work_left() for cell in self._plan.cells)

    def _runs(self) -> tuple[int, int]:
        cells = self._plan.cells
        return sum(cell.runs_done for cell in cells), sum(len(cell.seeds) for cell in cells)

    def _counts(self) -> str:
        cells, (done, runs) = self._plan.cells, self._runs()
        names = [each.study.name for each in self._plan.studies]
        text = f"{names[0] if len(names) == 1 else 'All studies'}: {done:,} of {runs:,} runs done"
        if tuning := sum(cell.tuning_runs for cell in cells):
            text += f", {sum(cell.tuning_done for cell in cells):,} of {tuning:,} tuning runs"
        failed = len(self._plan.failures)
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
def watching(plan: Plan, on_change: Callable[[], None]) -> Iterator[Progress]:
    with progress_writer(plan.store) as writer, screen_of(sys.stderr) as screen:
        progress = Progress(plan, Board(plan, writer), screen, on_change)
        yield progress
    progress.close()
