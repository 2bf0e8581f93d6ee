"""Notice that a file has changed, without reading it every time."""

import hashlib
import os
from functools import cache
from pathlib import Path

Stamp = list[int] | None


def stamp(path: str | Path) -> Stamp:
    """What changes when a file does, or when another takes its place. None if there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def file_digest(path: Path) -> str:
    """The file's SHA-256. It is read once, unless it changes."""
    return _file_digest(path, str(stamp(path)))


@cache
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
