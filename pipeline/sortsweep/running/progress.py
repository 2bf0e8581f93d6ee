"""Tell the user how many runs are done, and how long the rest will take."""

import logging
import time

from sortsweep.planning.plan import Plan
from sortsweep.text import duration

log = logging.getLogger(__name__)
_SHORTEST_GAP, _LONGEST_GAP = 10.0, 300.0  # seconds between two lines


class Progress:
    """It prints whole lines, which read the same in a terminal, under DVC and in a log."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._work_at_start = self._work_left()
        self._started = self._shown_at = time.monotonic()
        self._ended_when_shown = 0
        self._shown = self._counts()
        log.info("%s.", self._shown)

    def update(self, slots: int) -> None:
        """Call it often. `slots` is the number of trials that run at a time."""
        now, plan = time.monotonic(), self._plan
        gap = _SHORTEST_GAP if plan.ended > self._ended_when_shown else _LONGEST_GAP
        if now - self._shown_at < gap or not plan.has_work:
            return
        self._shown_at, self._ended_when_shown = now, plan.ended
        left = self._work_left()
        done = self._work_at_start - left
        estimate = ""
        if done > 0 and left > 0:
            # By the trials' own time: the clock's would count Ray's start in every run.
            seconds = plan.seconds_trained * left / done / max(slots, 1)
            estimate = f", about {duration(seconds)} left"
        if gap == _LONGEST_GAP or self._counts() != self._shown:
            self._shown = self._counts()
            log.info("%s%s.", self._shown, estimate)

    def close(self) -> None:
        log.info("%s, in %s.", self._counts(), duration(time.monotonic() - self._started))

    def _work_left(self) -> float:
        return sum(cell.work_left() for cell in self._plan.cells)

    def _counts(self) -> str:
        cells = self._plan.cells
        names = [each.study.name for each in self._plan.studies]
        done, runs = sum(c.runs_done for c in cells), sum(len(c.seeds) for c in cells)
        text = f"{names[0] if len(names) == 1 else 'All studies'}: {done:,} of {runs:,} runs done"
        if tuning := sum(cell.tuning_runs for cell in cells):
            text += f", {sum(cell.tuning_done for cell in cells):,} of {tuning:,} tuning runs"
        failed = len(self._plan.failures)
        return f"{text}, {failed:,} failed" if failed else text
