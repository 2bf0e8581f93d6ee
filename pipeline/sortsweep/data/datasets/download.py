"""Fetch official files. A transfer that breaks off goes on from where it stopped."""

import hashlib
import http.client
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from sortsweep.data.source import Source
from sortsweep.errors import UserError

TIMEOUT_SECONDS = 20
ATTEMPTS = 4  # in a row that bring nothing new
FIRST_PAUSE_SECONDS = 1.0
_BUSY = (408, 429, 500, 502, 503, 504)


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


class _Interrupted(_Failed):
    """It may well deliver the file if it is asked again."""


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
                _Transfer(mirror + file.name, file, source.folder).finish()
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


class _Transfer:
    """One file from one address. What has arrived stays in a hidden file, for a later command."""

    def __init__(self, url: str, file: Remote, folder: Path) -> None:
        self.url, self.file = url, file
        self.partial = folder / f".{file.name}.partial"  # the caller holds the data set's lock
        self.can_resume = True

    @property
    def received(self) -> int:
        return self.partial.stat().st_size if self.partial.exists() else 0

    def finish(self) -> None:
        most, fruitless = self.received, 0
        try:
            while True:
                try:
                    self._attempt()
                    self.partial.replace(self.partial.with_name(self.file.name))
                    return
                except _Interrupted:
                    fruitless = 0 if self.received > most else fruitless + 1
                    most = max(most, self.received)
                    if fruitless >= ATTEMPTS:
                        raise
                    time.sleep(FIRST_PAUSE_SECONDS * (2**fruitless - 1))
        finally:
            if not (self.can_resume and self.received):
                self.partial.unlink(missing_ok=True)

    def _attempt(self) -> None:
        start = self.received
        if response := self._request(start):
            if start and response.status != http.HTTPStatus.PARTIAL_CONTENT:
                start, self.can_resume = 0, False  # the server sends the whole file
            self._receive(response, start)
        if not self.file.matches(self.partial):
            self.partial.unlink()
            # Its first part may have come from another copy of the file.
            raise (_Interrupted if start else _Failed)(self.file.mismatch)

    def _request(self, start: int) -> http.client.HTTPResponse | None:
        """The server's answer, or None if the file has nothing after `start`."""
        try:
            headers = {"Range": f"bytes={start}-"} if start else {}
            request = urllib.request.Request(self.url, headers=headers)
            response: http.client.HTTPResponse = urllib.request.urlopen(
                request, timeout=TIMEOUT_SECONDS
            )
        except urllib.error.HTTPError as error:
            if start and error.code == http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                return None
            raise (_Interrupted if error.code in _BUSY else _Failed)(error) from error
        except (OSError, ValueError, http.client.HTTPException) as error:
            # A machine with no network should hear so at once.
            never_connected = isinstance(error, urllib.error.URLError | ValueError) and not start
            raise (_Failed if never_connected else _Interrupted)(error) from error
        return response

    def _receive(self, response: http.client.HTTPResponse, start: int) -> None:
        size = None if response.length is None else start + response.length
        bar = tqdm(
            desc=self.file.name, initial=start, total=size, unit="B", unit_scale=True, mininterval=1
        )
        with response, bar, self.partial.open("ab" if start else "wb") as target:
            while block := _read(response):
                bar.update(target.write(block))
                if target.tell() > self.file.max_bytes:
                    self.can_resume = False
                    raise _Failed("it is larger than the official file")
        if size is not None and self.received < size:
            raise _Interrupted(f"the connection ended after {self.received:,} of {size:,} bytes")


def _read(response: http.client.HTTPResponse) -> bytes:
    """The next block. Unlike a full disk, a failure here is the address's fault."""
    try:
        return response.read1(1 << 20)
    except (OSError, http.client.HTTPException) as error:
        raise _Interrupted(error) from error
