"""A run's name: the hash of everything that decides its result, and of nothing else."""

import hashlib
import json
from collections.abc import Mapping

from sortsweep.settings.values import Settings

_OF_SORTERS = (
    "method epsilon hard_weight max_iterations network regularizer sigmoid strength temperature"
)
_OF_TRAINING = "batch_size evaluations weight_decay width"
_OF_SORTING = (
    f"{_OF_SORTERS} {_OF_TRAINING} attention backbone downscale frozen levels rounds scorer "
    "selection shift snap test_sequences valid_sequences"
)
# By kind, the settings that the first two releases put into a name even at their defaults. Every
# stored run's name rests on this table, so it never changes.
ALWAYS_NAMED = {
    kind: frozenset(names.split())
    for kind, names in {
        "sorting": _OF_SORTING,
        "examples": _OF_SORTING,
        "ranking": f"{_OF_SORTERS} {_OF_TRAINING} fold leaves loss n scorer selection shrinkage "
        "standardize",
        "topk": f"{_OF_SORTERS} {_OF_TRAINING} halve_lr_every k lr shift steps",
        "speed": f"{_OF_SORTERS} batch_size max_megabytes max_n max_seconds",
        "label_ranking": f"{_OF_SORTERS} inner_folds",
        "robust_regression": "method inner_folds noise outliers",
        "figures": "lists seed steepness",
    }.items()
}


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
