"""Fetch official files, whole and checked or not at all."""

import hashlib
import http.client
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from sortsweep.data.source import Source
from sortsweep.errors import UserError

TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Remote:
    """An official file.

    Attributes:
        checksum: Such as "sha256:4b17...". If none is published, `same_content` alone decides.
        max_bytes: A download that grows past this is not that file.
        same_content: Says whether a file with another checksum is this one, packed differently.
    """

    name: str
    checksum: str | None
    max_bytes: int
    same_content: Callable[[Path], bool] = lambda _path: False

    @property
    def mismatch(self) -> str:
        return f"its checksum is not {self.checksum}" if self.checksum else "its content is wrong"

    def matches(self, path: Path) -> bool:
        if self.checksum is None:
            return self.same_content(path)
        algorithm, expected = self.checksum.split(":")
        with path.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
        return found.hexdigest() == expected or self.same_content(path)


class _Failed(Exception):
    """This address did not deliver the file."""


def download(source: Source, mirrors: Sequence[str], files: Sequence[Remote]) -> None:
    """If the source is the download, see that its folder has these files.

    Args:
        mirrors: Addresses that end in a slash, tried in turn. The option `url` replaces them.
    """
    if source.kind != "download":
        return
    if "url" in source.options:
        mirrors = [source.options["url"]]
    source.folder.mkdir(parents=True, exist_ok=True)
    missing = [file for file in files if not (source.folder / file.name).exists()]
    for file in files:
        if file not in missing and not file.matches(source.folder / file.name):
            raise UserError(
                f"{source.folder / file.name} is damaged: {file.mismatch}. "
                "Delete it, and it will be downloaded again."
            )
    for done, file in enumerate(missing):
        causes = []
        for mirror in mirrors:
            try:
                _fetch(mirror + file.name, file, source.folder)
                break
            except _Failed as error:
                causes.append(f"  {mirror}{file.name}: {error}")
        else:
            raise UserError(
                "\n".join(
                    [
                        f"Cannot download {source.name}.",
                        *causes,
                        f"Put these files in {source.folder} and run the command again:",
                        *(f"  {mirrors[0]}{left.name}" for left in missing[done:]),
                        f"Or, in params.yaml, set data.{source.name}.url to a mirror "
                        f"or data.{source.name}.source to a folder that has them.",
                    ]
                )
            )


def _fetch(url: str, file: Remote, folder: Path) -> None:
    partial = folder / f".{file.name}.partial"  # one name: the caller holds the data set's lock
    try:
        try:
            response = urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise _Failed(error) from error
        size, received = response.length, 0
        bar = tqdm(desc=file.name, total=size, unit="B", unit_scale=True, mininterval=1)
        with response, bar, partial.open("wb") as target:
            while block := _read(response):
                received += target.write(block)
                bar.update(len(block))
                if received > file.max_bytes:
                    raise _Failed("it is larger than the official file")
        if size is not None and received < size:
            raise _Failed(f"the connection ended after {received:,} of {size:,} bytes")
        if not file.matches(partial):
            raise _Failed(file.mismatch)
        partial.replace(folder / file.name)
    finally:
        partial.unlink(missing_ok=True)


def _read(response: http.client.HTTPResponse) -> bytes:
    """The next block. Unlike a full disk, a failure here is the address's fault."""
    try:
        return response.read1(1 << 20)
    except (OSError, http.client.HTTPException) as error:
        raise _Failed(error) from error
