"""The stored result of one run."""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, get_args

import orjson

from sortsweep.errors import UserError
from sortsweep.settings.values import Settings
from sortsweep.trial import Outcome

FORMAT = 1


class DamagedFile(UserError):
    """A file of the store that cannot be read."""


@dataclass(frozen=True)
class Record:
    """`runs/<run>/record.json`. docs/reference.md describes each field."""

    run: str
    kind: str
    settings: Settings
    data: dict[str, Any] | None  # name, digest, facts
    revisions: dict[str, int | str]
    outcome: Outcome
    metrics: dict[str, float]
    curve: list[dict[str, float]]
    details: dict[str, Any]
    seconds: float
    finished_at: str  # ISO 8601, UTC
    versions: dict[str, str]
    hardware: dict[str, Any]  # cpu, threads, gpu (a name or null), platform
    commit: str | None
    study: str | None = None  # the one that first asked for it
    weights: str | None = None  # their SHA-256, which the first two releases did not note

    def as_tuning_run(self) -> "Record":
        """Without its test scores, which nobody should see while settings are being chosen."""
        shown = {key: x for key, x in self.metrics.items() if not key.startswith("test_")}
        return replace(self, metrics=shown)

    def to_json(self) -> bytes:
        content = {k: v for k, v in vars(self).items() if k != "weights" or v}
        return json.dumps({"format": FORMAT, **content}, allow_nan=False).encode()


def read_versioned(path: Path, newest_format: int) -> dict[str, Any]:
    """Read a JSON file of the store, and refuse one that a later release wrote."""
    try:
        content = orjson.loads(path.read_bytes())  # it also refuses NaN and Infinity
        newer = content["format"] > newest_format
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise DamagedFile(f"{path} is damaged ({error}).") from error
    if newer:
        raise UserError(f"{path} has format {content['format']}. Upgrade sortsweep to read it.")
    return dict(content)


def read_record(path: Path) -> Record:
    content = read_versioned(path, FORMAT)
    content.setdefault("weights", None)
    try:
        record = Record(**{field.name: content[field.name] for field in fields(Record)})
    except KeyError as error:
        raise DamagedFile(f"{path} is damaged (it has no {error}).") from error
    if fault := _fault(record, path.parent.name):
        raise DamagedFile(f"{path} is damaged ({fault}).")
    return record


def _fault(record: Record, folder: str) -> str | None:
    mappings = (record.settings, record.revisions, record.metrics, record.details, record.hardware)
    if not all(isinstance(each, dict) for each in mappings) or not isinstance(record.curve, list):
        return "one of its fields has the wrong type"
    if record.run != folder:
        return f"it is the record of another run, {str(record.run)[:12]}"
    if record.outcome not in get_args(Outcome):
        return "it has no valid outcome"
    for name, value in [*record.metrics.items(), ("seconds", record.seconds)]:
        if not isinstance(value, int | float):
            return f"its {name} is not a finite number"
    if not all(isinstance(point, dict) and "step" in point for point in record.curve):
        return "a point of its curve has no step"
    if record.outcome == "stopped" and not record.curve:
        return "it stopped early, but has no curve"
    return None
