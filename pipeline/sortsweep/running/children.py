"""Child processes that each train one job at a time, for `--local`."""

import multiprocessing
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait

from sortsweep.planning.jobs import Job
from sortsweep.running.allocator import keep_freed_memory
from sortsweep.running.attempt import Ending
from sortsweep.trial import Update

Report = Callable[[Update], None]
Attempt = Callable[[Job, Report], Ending]
_DIED = Ending(failure="its process died. If memory ran out, pass a lower --jobs", broke_cuda=True)


class _Child:
    def __init__(self, attempt: Attempt, card: str | None) -> None:
        fresh = multiprocessing.get_context("spawn")  # CUDA does not survive a fork
        self.pipe, theirs = fresh.Pipe()
        self._process = fresh.Process(target=_serve, args=(attempt, card, theirs))
        self._process.start()
        theirs.close()

    def end(self) -> None:
        self._process.kill()
        self._process.join()
        self.pipe.close()


class Children:
    """One slot for each entry of `cards`: the GPU that its child sees, or None for no change."""

    def __init__(self, attempt: Attempt, cards: Sequence[str | None]) -> None:
        self._attempt, self._cards = attempt, cards
        self._children: dict[int, _Child] = {}
        self._jobs: dict[int, Job] = {}

    def __enter__(self) -> "Children":
        return self

    def __exit__(self, *_: object) -> None:
        for child in self._children.values():
            child.end()

    @property
    def busy(self) -> int:
        return len(self._jobs)

    def start(self, job: Job) -> None:
        slot = next(slot for slot in range(len(self._cards)) if slot not in self._jobs)
        if slot not in self._children:
            self._children[slot] = _Child(self._attempt, self._cards[slot])
        self._jobs[slot] = job
        with suppress(ConnectionError):  # `news` finds the child dead
            self._children[slot].pipe.send(job)

    def news(self) -> Iterator[tuple[Job, Update | Ending]]:
        """Wait until a busy child has something to say."""
        ready = wait([self._children[slot].pipe for slot in self._jobs])
        for slot, job in list(self._jobs.items()):
            if (pipe := self._children[slot].pipe) not in ready:
                continue
            try:
                message = pipe.recv()
            except (EOFError, ConnectionError):
                message = _DIED
            if isinstance(message, Ending):
                del self._jobs[slot]
                if message.broke_cuda:
                    self._children.pop(slot).end()
            yield job, message


def _serve(attempt: Attempt, card: str | None, pipe: Connection) -> None:
    if card is not None:
        os.environ["CUDA_VISIBLE_DEVICES"] = card
    keep_freed_memory()
    # If the parent is killed, the next report finds the pipe closed, and that ends this process.
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            pipe.send(attempt(pipe.recv(), pipe.send))
