"""A run's model as files that need nothing else of the project. `exported.py` loads them."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortsweep.errors import Invalid, UserError
from sortsweep.experiments.topk.kind import CLASSES
from sortsweep.parts import plugins
from sortsweep.parts.scorers import SCORERS
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.trained.inputs import Inputs, inputs_of

if TYPE_CHECKING:
    from numpy.typing import NDArray

FORMAT = 1
ABOUT, CODE = "model.json", "code"
_INSTALLED = {"site-packages", "dist-packages"}


@dataclass
class Exported:
    """
    Attributes:
        files: By their path in the model's folder: their content, or the file that has it.
        weights: It goes into that folder too, under its own name.
        example: A valid input. It is made up, so that no item of the data set leaves the project.
        input_shape, output_shape: -1 stands for any number of items.
        requirements: What pip has to install for the model.
    """

    files: Mapping[str, Path | bytes]
    weights: Path
    example: NDArray[Any]
    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    requirements: Sequence[str]


def export(project: Project, record: Record) -> Exported:
    weights, settings = project.store.weights_path(record.run), record.settings
    inputs = inputs_of(record, weights, project.main_folder)
    about = {"format": FORMAT, "run": record.run, "kind": record.kind, "settings": settings}
    files: dict[str, Path | bytes] = {ABOUT: json.dumps(about | vars(inputs)).encode()}
    packages = ["sortsweep", "torch", *["lightgbm"] * ("lightgbm" in record.details)]
    for code in _plugin_code(record):
        if _INSTALLED.isdisjoint(code.parts):
            files |= {f"{CODE}/{f.relative_to(code.parent).as_posix()}": f for f in _files(code)}
        else:
            packages += metadata.packages_distributions().get(code.stem, [])

    scorer = SCORERS.get(settings.get("scorer", ""))
    n = settings["n"] if scorer and scorer.fixed_length else -1
    return Exported(
        files,
        weights,
        example=_example(inputs, max(n, 2)),
        input_shape=(n, *inputs.item_shape),
        output_shape=(n, CLASSES) if record.kind == "topk" else (n,),
        requirements=[_pinned(package) for package in dict.fromkeys(packages)],
    )


def _plugin_code(record: Record) -> list[Path]:
    """Of the scorer alone: the method has done its job."""
    try:
        return plugins.code_of([{"scorer": record.settings.get("scorer")}])
    except Invalid as error:
        raise UserError(f"It needs its scorer's code, but {error}") from error


def _files(code: Path) -> Iterator[Path]:
    for path in sorted(code.rglob("*")) if code.is_dir() else [code]:
        parts = path.relative_to(code.parent).parts
        if path.is_file() and not any(p == "__pycache__" or p.startswith(".") for p in parts):
            yield path


def _example(inputs: Inputs, count: int) -> NDArray[Any]:
    """Plain images from dark to light, or rows from below the features' means to above."""
    import numpy as np

    steps = np.linspace(-1, 1, count).reshape(count, *[1] * len(inputs.item_shape))
    if inputs.feature_mean is None:
        return np.broadcast_to(128 + 64 * steps, (count, *inputs.item_shape)).astype(np.uint8)
    rows: NDArray[Any] = np.array(inputs.feature_mean) + steps * np.array(inputs.feature_std)
    return rows


def _pinned(package: str) -> str:
    return f"{package}=={metadata.version(package).partition('+')[0]}"
