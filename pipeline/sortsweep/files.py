"""Write files safely: whole or not at all, and one command at a time."""

import logging
import os
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sortsweep.errors import UserError

log = logging.getLogger(__name__)


def write_atomically(path: Path, content: bytes, mode: int | None = None) -> None:
    """Replace `path`, so that a crash or a full disk leaves the old file as it was."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                if mode is not None:
                    draft.chmod(mode)
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def write_if_changed(path: Path, content: bytes) -> None:
    """An untouched file tells `report` and DVC that there is nothing new."""
    if not path.is_file() or path.read_bytes() != content:
        write_atomically(path, content)


def is_whole_archive(path: Path) -> bool:
    """Weights and checkpoints are zip files, whose checksums torch does not look at."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except Exception:  # a damaged archive raises almost anything
        return False


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    """Wait for the lock at `path`. The system releases it when its process dies."""
    from filelock import FileLock, Timeout  # it imports asyncio, which would slow every command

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
