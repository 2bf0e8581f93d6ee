"""A run's name: the hash of everything that decides its result, and of nothing else."""

import hashlib
import json
from collections.abc import Mapping

from sortsweep.experiments.kind import Kind
from sortsweep.settings.values import Settings


def run_name(kind: Kind, settings: Settings, data_digest: str | None) -> str:
    known = kind.settings
    named = {
        key: value
        for key, value in settings.items()
        if not (key in known and known[key].added_later and value == known[key].default)
    }
    revisions = kind.revisions(settings)
    return digest({"kind": kind.name, "settings": named, "data": data_digest, "code": revisions})


def digest(content: object) -> str:
    text = json.dumps(_canonical(content), sort_keys=True, separators=(",", ":"), allow_nan=False)
    return hashlib.sha256(text.encode()).hexdigest()


def _canonical(value: object) -> object:
    if isinstance(value, float):
        return int(value) if value.is_integer() else value
    if isinstance(value, Mapping):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    return value
