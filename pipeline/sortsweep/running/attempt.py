"""Try one job, and say how it ended. An exception in a trial fails that run alone."""

import bdb
import logging
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from sortsweep.planning import Plan
from sortsweep.planning.jobs import Job
from sortsweep.running.gpus import cuda_is_broken
from sortsweep.trial import OutOfTime

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Ending:
    """With `broke_cuda`, the process that made the attempt must run no other trial."""

    out_of_time: bool = False
    failure: str | None = None
    traceback: str | None = None
    broke_cuda: bool = False
    warnings: tuple[str, ...] = ()


def attempt(work: Callable[[], None]) -> Ending:
    ending = Ending()
    with warnings.catch_warnings(record=True) as caught:
        try:
            work()
        except OutOfTime:
            ending = Ending(out_of_time=True)
        except bdb.BdbQuit:  # the user left a debugger
            raise KeyboardInterrupt from None
        except (Exception, SystemExit) as raised:
            error = getattr(raised, "cause", None) or raised  # Ray wraps what an actor raises
            failure, trace = f"{type(error).__name__}: {error}", traceback.format_exc()
            if broke_cuda := cuda_is_broken(trace):
                failure = failure.partition("\n")[0]  # general advice follows
            ending = Ending(failure=failure, traceback=trace, broke_cuda=broke_cuda)
    return replace(ending, warnings=tuple(dict.fromkeys(str(w.message) for w in caught)))


class Endings:
    """Hands each ending to the plan, and shows each distinct warning once."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._warned: set[str] = set()

    def take(self, job: Job, ending: Ending) -> None:
        for warning in ending.warnings:
            if warning not in self._warned:
                self._warned.add(warning)
                log.warning("%s %s: %s", job.study, job.label, warning)
        if ending.out_of_time:
            self._plan.postpone(job.run)
        else:
            self._plan.end(job.run, ending.failure, ending.traceback)
