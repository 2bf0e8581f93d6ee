"""One piece of a checkup's work, and how it can end."""

from dataclasses import dataclass, field
from typing import Any, Literal

Figures = dict[str, Any]
Outcome = Literal["ok", "failed", "skipped", "out of time"]


@dataclass(frozen=True)
class Item:
    """`function` is "module:name". It is called as f(turn, **arguments)."""

    name: str
    function: str
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Turn:
    """Where an item runs, and when its phase ends, as `time.time()` counts."""

    device: str
    deadline: float

    @property
    def timing_seconds(self) -> float:
        """The time to spend on repeating what is being timed."""
        return 1.0 if self.device == "cuda" else 0.2


@dataclass(frozen=True)
class Result:
    name: str
    outcome: Outcome
    figures: Figures = field(default_factory=dict)
    reason: str | None = None
    traceback: str | None = None
    warnings: tuple[str, ...] = ()
    seconds: float = 0.0


class Skipped(Exception):
    """The item does not apply to this machine, for the reason given."""


class Unfinished(Exception):
    """The phase's time ended first. The message says how far the item came."""
