"""Map a function over a long stream, on every core and in bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from itertools import islice
from typing import TypeVar

from sortsweep.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

_MAX_WORKERS = 16


def worker_count() -> int:
    import joblib  # it counts a container's quota too

    return int(min(joblib.cpu_count(), _MAX_WORKERS))


@contextmanager
def workers(*, processes: bool) -> Iterator[Executor]:
    """Threads start at once. Processes suit long work that holds Python's lock."""
    pool = (
        ProcessPoolExecutor(worker_count(), multiprocessing.get_context("spawn"), _follow_parent)
        if processes
        else ThreadPoolExecutor(worker_count())
    )
    try:
        yield pool
    except BrokenProcessPool as error:
        raise UserError("A process that prepared the data was killed. Is memory short?") from error
    finally:
        pool.shutdown(cancel_futures=True)


def stream(pool: Executor, function: Callable[[T], R], jobs: Iterable[T]) -> Iterator[R]:
    """As `pool.map`, which would take all the jobs at once."""
    running: deque[Future[R]] = deque()
    for job in jobs:
        running.append(pool.submit(function, job))
        if len(running) > 2 * worker_count():
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


def batched(things: Iterable[T], size: int) -> Iterator[list[T]]:
    rest = iter(things)
    while batch := list(islice(rest, size)):
        yield batch


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent is not None

    def end_with_parent() -> None:
        parent.join()
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
