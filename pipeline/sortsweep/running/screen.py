"""Lines at the foot of a terminal, which are redrawn in place and removed at the end."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TextIO

from tqdm import tqdm


class Screen:
    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        self._rows: list[Any] = []

    def draw(self, lines: Sequence[str]) -> None:
        while len(self._rows) > len(lines):
            self._rows.pop().close()
        while len(self._rows) < len(lines):
            self._rows.append(
                tqdm(file=self._terminal, bar_format="{desc}", leave=False, dynamic_ncols=True)
            )
        for row, line in zip(self._rows, lines, strict=True):
            row.set_description_str(line)


@contextmanager
def screen_of(stream: TextIO) -> Iterator[Screen | None]:
    """None if the stream is a file, a pipe, or a terminal that cannot move its cursor."""
    if not _is_terminal(stream):
        yield None
        return
    from tqdm.contrib.logging import logging_redirect_tqdm

    screen = Screen(stream)
    with logging_redirect_tqdm([logging.getLogger("sortsweep")]):  # messages go above the lines
        try:
            yield screen
        finally:
            screen.draw([])


def _is_terminal(stream: TextIO) -> bool:
    if not stream.isatty() or os.environ.get("TERM") == "dumb":
        return False
    return min(os.get_terminal_size(stream.fileno())) > 0  # `docker run -t` may give it no size
