"""Notice that a file has changed, without reading it every time."""

import hashlib
import os
from functools import cache
from pathlib import Path

Stamp = list[int] | None
DATA_SUFFIXES = (".csv", ".tsv", ".npz")
LIST_SUFFIXES = (
    *DATA_SUFFIXES,
    *(".parquet", ".pq", ".txt", ".gz", ".svm", ".svmlight", ".libsvm", ".letor", ".dat"),
    *(".train", ".vali", ".valid", ".test", ".query", ".group"),
)


def stamp(path: str | Path) -> Stamp:
    """What changes when a file does, or when another takes its place. None if there is no file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino]


def size_and_time(path: str | Path) -> Stamp:
    """The part of a stamp that a copy keeps. It will do for files that only we write."""
    found = stamp(path)
    return found and found[:2]


def file_digest(path: Path) -> str:
    """The file's SHA-256. It is read once, unless it changes."""
    return _file_digest(path, str(stamp(path)))


@cache
def _file_digest(path: Path, _stamp: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def data_files(folder: Path, suffixes: tuple[str, ...] = DATA_SUFFIXES) -> list[str]:
    """The names of the folder's tables and archives, less those that editors keep beside them."""
    names = (path.name for path in folder.iterdir() if path.suffix.lower() in suffixes)
    return sorted(name for name in names if not name.startswith((".", "~$")))


def list_files(folder: Path) -> list[str]:
    """As `data_files`, for the formats of ranking data."""
    return data_files(folder, LIST_SUFFIXES)


def content(path: Path) -> str | None:
    """What settles whether a file or a folder with a new stamp is still the same."""
    if path.is_dir():
        return "/".join(list_files(path))
    return file_digest(path) if path.is_file() else None
