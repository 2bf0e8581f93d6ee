"""A run's name: the hash of everything that decides its result, and of nothing else."""

import hashlib
import json
from collections.abc import Mapping

from sortsweep.settings.values import Settings


def run_name(
    kind: str, settings: Settings, data_digest: str | None, revisions: Mapping[str, int | str]
) -> str:
    return digest({"kind": kind, "settings": settings, "data": data_digest, "code": revisions})


def digest(content: object) -> str:
    text = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _canonical(value: object) -> object:
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, Mapping):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return value
