"""Let one command at a time write a store or a database."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from sortsweep.errors import UserError

log = logging.getLogger(__name__)


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    """Wait for the lock at `path`. The system releases it when its process dies."""
    lock = FileLock(path)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another %s to end (it holds %s).", holder, path)
            lock.acquire()
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
    try:
        yield
    finally:
        lock.release()
