"""Which job Tune gets next, and what becomes of a job whose worker has died."""

import logging
import time
from collections import Counter

from sortsweep.planning import Plan
from sortsweep.planning.jobs import Job
from sortsweep.running.orders import Orders

log = logging.getLogger(__name__)
_MOST_DEATHS = 4  # of one run's workers


class JobQueue:
    def __init__(self, plan: Plan, orders: Orders) -> None:
        self._plan, self._orders = plan, orders
        self._limit = orders.resources.jobs
        self._lost: dict[str, Job] = {}  # the plan still counts these as running
        self._deaths: Counter[str] = Counter()

    @property
    def is_over(self) -> bool:
        deadline = self._orders.deadline
        return not self._plan.has_work or bool(deadline and time.time() > deadline)

    def handed_out(self) -> list[Job]:
        return [job for run, job in self._plan.running.items() if run not in self._lost]

    def next_job(self) -> Job | None:
        if self._limit and len(self._plan.running) - len(self._lost) >= self._limit:
            return None
        return self._lost.pop(next(iter(self._lost))) if self._lost else self._plan.next_job()

    def lose(self, job: Job, error: str | None) -> None:
        """The job goes on from its checkpoint on another worker, unless too many have died."""
        self._deaths[job.run] += 1
        if self._deaths[job.run] < _MOST_DEATHS:
            self._lost[job.run] = job
            log.warning(
                "%s %s lost its worker, and goes on from its checkpoint.", job.study, job.label
            )
            return
        cause = f"its worker died {_MOST_DEATHS} times, most likely for lack of memory"
        self._plan.end(job.run, cause, error)
        self._limit = self._orders.resources.jobs  # the others may well fit without it

    def make_room(self, trials: int) -> None:
        """Run at most this many trials at a time, because memory ran out with more."""
        if trials >= 1 and (self._limit is None or trials < self._limit):
            self._limit = trials
            log.warning("Memory ran out, so the sweep goes on with %d at a time.", trials)
