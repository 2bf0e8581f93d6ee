"""Try one job, and say how it ended. An exception in a trial fails that run alone."""

import bdb
import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace

from sortsweep.running.gpus import cuda_is_broken
from sortsweep.trial import OutOfTime


@dataclass(frozen=True)
class Ending:
    """With `ends_process`, the process must run nothing else, as after an error of CUDA."""

    out_of_time: bool = False
    failure: str | None = None
    traceback: str | None = None
    ends_process: bool = False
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
            if ends_process := cuda_is_broken(error):
                failure = failure.partition("\n")[0]  # general advice follows
            ending = Ending(failure=failure, traceback=trace, ends_process=ends_process)
    return replace(ending, warnings=tuple(dict.fromkeys(str(w.message) for w in caught)))
