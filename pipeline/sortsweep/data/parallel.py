"""Map a function over a long stream, on every core and with a progress bar."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

import joblib
from tqdm import tqdm

from sortsweep.errors import UserError

T = TypeVar("T")
R = TypeVar("R")

_MAX_WORKERS = 16


def mapped(
    function: Callable[[T], R], jobs: Iterable[T], label: str, count: int, processes: bool = False
) -> Iterator[R]:
    """Threads start at once. Processes suit long work that holds Python's lock."""
    workers, backend = min(joblib.cpu_count(), _MAX_WORKERS), "loky" if processes else "threading"
    parallel = joblib.Parallel(workers, backend, return_as="generator")
    try:
        yield from tqdm(parallel(map(joblib.delayed(function), jobs)), label, count, delay=2)
    except BrokenProcessPool as error:
        raise UserError("A process that prepared the data was killed. Is memory short?") from error
