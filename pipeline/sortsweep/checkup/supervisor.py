"""Carry items out in child processes, and replace a process that breaks, dies or hangs."""

import multiprocessing
import pkgutil
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection, wait
from typing import Self

from sortsweep.checkup.items import Item, Result, Skipped, Turn, Unfinished
from sortsweep.running.allocator import keep_freed_memory
from sortsweep.running.attempt import attempt

_GRACE_SECONDS = 8.0  # for an item that is under way when its phase ends


class Supervisor:
    """A sound process serves the next phase too, since importing torch takes seconds."""

    def __init__(self) -> None:
        self._idle: list[_Worker] = []
        self._busy: dict[Connection, _Worker] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for worker in [*self._idle, *self._busy.values()]:
            worker.end()

    def results(self, items: Iterable[Item], turn: Turn, at_a_time: int = 1) -> Iterator[Result]:
        """A result for every item, as soon as there is one."""
        waiting = deque(items)
        while True:
            while waiting and len(self._busy) < at_a_time and time.time() < turn.deadline:
                worker = self._idle.pop() if self._idle else _Worker()
                self._busy[worker.pipe] = worker
                worker.begin(waiting.popleft(), turn)
            if not self._busy:
                break
            ready = wait(list(self._busy), turn.deadline + _GRACE_SECONDS - time.time())
            for pipe in [pipe for pipe in self._busy if pipe in ready or not ready]:
                worker = self._busy.pop(pipe)
                result, is_sound = worker.answer()
                if is_sound:
                    self._idle.append(worker)
                else:
                    worker.end()
                yield result
        for item in waiting:
            yield Result(item.name, "out of time", reason="It was not begun.")


class _Worker:
    def __init__(self) -> None:
        fresh = multiprocessing.get_context("spawn")
        self.pipe, theirs = fresh.Pipe()
        self._process = fresh.Process(target=_serve, args=(theirs,))
        self._process.start()
        theirs.close()

    def begin(self, item: Item, turn: Turn) -> None:
        self._name, self._start = item.name, time.perf_counter()
        with suppress(ConnectionError):  # `answer` says that it has died
            self.pipe.send((item, turn))

    def answer(self) -> tuple[Result, bool]:
        """The result as things stand, and whether this process may be used again."""
        result = Result(self._name, "out of time", reason="It was still running, and was stopped.")
        is_sound = False
        try:
            if self.pipe.poll():
                result, is_sound = self.pipe.recv()
        except (EOFError, ConnectionError):
            self._process.join(_GRACE_SECONDS)
            reason = f"Its process died, with the exit code {self._process.exitcode}."
            result = Result(self._name, "failed", reason=reason)
        return replace(result, seconds=round(time.perf_counter() - self._start, 2)), is_sound

    def end(self) -> None:
        self._process.kill()
        self._process.join(_GRACE_SECONDS)
        self.pipe.close()


def _serve(pipe: Connection) -> None:
    keep_freed_memory()
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        while True:
            pipe.send(_carry_out(*pipe.recv()))


def _carry_out(item: Item, turn: Turn) -> tuple[Result, bool]:
    result = Result(item.name, "failed")

    def work() -> None:
        nonlocal result
        from sortsweep.running.execution import fresh_state

        function = pkgutil.resolve_name(item.function)
        try:
            with fresh_state(1):
                result = Result(item.name, "ok", function(turn, **item.arguments))
        except Skipped as reason:
            result = Result(item.name, "skipped", reason=str(reason))
        except Unfinished as reason:
            result = Result(item.name, "out of time", reason=str(reason))

    ending = attempt(work)
    if ending.failure:
        result = Result(item.name, "failed", reason=ending.failure, traceback=ending.traceback)
    return replace(result, warnings=ending.warnings), not ending.broke_cuda
