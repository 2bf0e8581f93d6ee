"""A checkup's JSON file. docs/machines.md describes each field."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from sortsweep.checkup.items import Result
from sortsweep.errors import UserError
from sortsweep.store.records import read_versioned

FORMAT = 1


@dataclass
class Checkup:
    device: str
    hardware: dict[str, Any]
    versions: dict[str, str]
    commit: str | None
    profile: str
    started_at: str
    seconds: float = 0.0
    finished: bool = False
    phases: dict[str, list[Result]] = field(default_factory=dict)

    @property
    def machine(self) -> str:
        return str(self.hardware["gpu"] or self.hardware["cpu"])

    def sound(self, phase: str) -> list[Result]:
        return [result for result in self.phases.get(phase, []) if result.outcome == "ok"]

    def rates(self) -> dict[str, float]:
        """The seconds of a unit of work, by `estimates.cost_key`."""
        timings = [result.figures for result in self.sound("estimates")]
        return {timing["model"]: float(timing["seconds"]) for timing in timings}

    def to_json(self) -> bytes:
        options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
        return orjson.dumps({"format": FORMAT, **vars(self)}, option=options)


@contextmanager
def reading(path: Path) -> Iterator[Checkup]:
    """Take what is needed inside this context, which blames the file for a missing figure."""
    content = read_versioned(path, FORMAT)
    try:
        del content["format"]
        content["phases"] = {
            phase: [Result(**result) for result in results]
            for phase, results in content["phases"].items()
        }
        yield Checkup(**content)
    except (KeyError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        raise UserError(
            f"{path} is damaged, or `sortsweep checkup` did not write it "
            f"({type(error).__name__}: {error})."
        ) from error
