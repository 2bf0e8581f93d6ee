"""Read a .tar.gz as a stream. Nothing is extracted under a name that the archive chose."""

import gzip
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

from sortsweep.errors import UserError


@contextmanager
def reading(archive: Path) -> Iterator[None]:
    """Name the archive if it turns out to be damaged."""
    try:
        yield
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise UserError(f"{archive} is damaged: {error}.") from error


def members(archive: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """Each file's name, less its folders, and its content. Read that within `reading`."""
    with reading(archive), gzip.open(archive) as stream, tarfile.open(None, "r:", stream) as tar:
        while member := tar.next():
            tar.members.clear()  # type: ignore[attr-defined]  # or it keeps every header
            if member.isfile() and (file := tar.extractfile(member)):
                yield PurePosixPath(member.name).name, file
        while stream.read(1 << 20):  # gzip checks its CRC at the very end
            pass
