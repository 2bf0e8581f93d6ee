"""Child processes that each carry out one task at a time. One that breaks or dies is replaced."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, Generic, Self, TypeVar

from sortsweep.running.allocator import keep_freed_memory
from sortsweep.running.attempt import Ending

Task = TypeVar("Task")
Report = TypeVar("Report")
_LONGEST_EXIT = 8.0  # seconds. A process that hangs in a GPU's driver may never end.


class _Child:
    def __init__(self, attempt: Callable[..., Ending], card: str | None) -> None:
        fresh = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self.pipe, theirs = fresh.Pipe()
        self._process = fresh.Process(target=_serve, args=(attempt, card, theirs))
        self._process.start()
        theirs.close()

    def receive(self) -> Any:
        try:
            return self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(_LONGEST_EXIT)
            code = self._process.exitcode
            hint = ", most likely for lack of memory" if code == -signal.SIGKILL else ""
            failure = f"its process died with the exit code {code}{hint}"
            return Ending(failure=failure, ends_process=True)

    def end(self) -> None:
        self._process.kill()
        self._process.join(_LONGEST_EXIT)
        self.pipe.close()


class Children(Generic[Task, Report]):
    """One slot for each entry of `cards`: the GPU that its child sees, or None for no change.

    A child calls `attempt` with a task, and with a function that sends a report to the parent.
    """

    def __init__(
        self,
        attempt: Callable[[Task, Callable[[Report], None]], Ending],
        cards: Sequence[str | None],
    ) -> None:
        self._attempt, self._cards = attempt, cards
        self._children: dict[int, _Child] = {}
        self._tasks: dict[int, Task] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children.values():
            child.end()

    @property
    def busy(self) -> int:
        return len(self._tasks)

    def start(self, task: Task) -> None:
        slot = next(slot for slot in range(len(self._cards)) if slot not in self._tasks)
        if slot not in self._children:
            self._children[slot] = _Child(self._attempt, self._cards[slot])
        self._tasks[slot] = task
        with suppress(ConnectionError):  # `news` finds the child dead
            self._children[slot].pipe.send(task)

    def news(self, seconds: float | None = None) -> Iterator[tuple[Task, Report | Ending]]:
        """Wait until a busy child has something to say. After `seconds`, stop all the busy ones."""
        ready = wait([self._children[slot].pipe for slot in self._tasks], seconds)
        for slot, task in list(self._tasks.items()):
            child = self._children[slot]
            if ready and child.pipe not in ready:
                continue
            message = child.receive() if ready else Ending(out_of_time=True, ends_process=True)
            if isinstance(message, Ending):
                del self._tasks[slot]
                if message.ends_process:
                    self._children.pop(slot).end()
            yield task, message


def _serve(attempt: Callable[..., Ending], card: str | None, pipe: Connection) -> None:
    if card is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
    keep_freed_memory()
    # If the parent is killed, the next report finds the pipe closed, and that ends this process.
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            pipe.send(attempt(pipe.recv(), pipe.send))
