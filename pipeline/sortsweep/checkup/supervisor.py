"""Carry items out in child processes, so that a crash or a hang costs one item."""

import pkgutil
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from sortsweep.checkup.items import Item, Result, Skipped, Turn, Unfinished
from sortsweep.errors import UserError
from sortsweep.running.attempt import Ending, attempt
from sortsweep.running.children import Children

_GRACE_SECONDS = 8.0  # for an item that is under way when its phase ends
Workers = Children[tuple[Item, Turn], Result]


def start_workers(most: int) -> Workers:
    """A sound process serves the next phase too, since importing torch takes seconds."""
    return Children(_carry_out, [None] * most)


def results_of(
    items: Iterable[Item], turn: Turn, workers: Workers, at_a_time: int = 1
) -> Iterator[Result]:
    """A result for every item, as soon as there is one."""
    waiting = deque(items)
    begun: dict[int, tuple[float, Result]] = {}
    while True:
        while waiting and workers.busy < at_a_time and time.time() < turn.deadline:
            item = waiting.popleft()
            stopped = Result(item.name, "out of time", reason="It was stopped while it ran.")
            begun[id(item)] = time.perf_counter(), stopped
            workers.start((item, turn))
        if not workers.busy:
            break
        for (item, _), message in workers.news(turn.deadline + _GRACE_SECONDS - time.time()):
            start, result = begun[id(item)]
            if isinstance(message, Result):
                begun[id(item)] = start, message
                continue
            if message.failure:
                result = Result(item.name, "failed", {}, message.failure, message.traceback)
            seconds = round(time.perf_counter() - start, 2)
            yield replace(result, warnings=message.warnings, seconds=seconds)
    for item in waiting:
        yield Result(item.name, "out of time", reason="It was not begun.")


def _carry_out(task: tuple[Item, Turn], report: Callable[[Result], None]) -> Ending:
    item, turn = task

    def work() -> None:
        from sortsweep.running.execution import fresh_state

        function = pkgutil.resolve_name(item.function)
        try:
            with fresh_state(1):
                report(Result(item.name, "ok", function(turn, **item.arguments)))
        except Skipped as reason:
            report(Result(item.name, "skipped", reason=str(reason)))
        except Unfinished as reason:
            report(Result(item.name, "out of time", reason=str(reason)))
        except UserError as reason:
            report(Result(item.name, "failed", reason=str(reason)))

    return attempt(work)
