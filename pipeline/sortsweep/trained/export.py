"""A run's model as files that need nothing else of the project. `exported.py` loads them."""

import json
import shutil
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.errors import Invalid, UserError
from sortsweep.experiments.topk.kind import CLASSES
from sortsweep.parts import plugins
from sortsweep.parts.scorers import SCORERS
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.trained.inputs import Inputs, inputs_of

FORMAT = 1
ABOUT, CODE, WEIGHTS = "model.json", "code", "weights.pt"
_INSTALLED = {"site-packages", "dist-packages"}
_NO_CODE = shutil.ignore_patterns("__pycache__", ".*")


class Interface(NamedTuple):
    """How an exported model is called, and what pip has to install for it."""

    example: NDArray[Any]  # made up, so that no item of the data set leaves the project
    # -1 stands for any number of items. None for tables, whose names MLflow would drop.
    input_shape: tuple[int, ...] | None
    output_shape: tuple[int, ...]
    requirements: list[str]


def export(project: Project, record: Record, folder: Path) -> Interface:
    """Write the files to a new folder. The weights are a symbolic link, to be copied from there."""
    weights, settings = project.store.require_weights(record), record.settings
    inputs = inputs_of(record, weights, project.main_folder)
    about = {"format": FORMAT, "run": record.run, "kind": record.kind, "settings": settings}
    folder.mkdir()
    (folder / ABOUT).write_text(json.dumps(about | vars(inputs)))
    (folder / WEIGHTS).symlink_to(weights)
    packages = ["sortsweep", "torch", *["lightgbm"] * ("lightgbm" in record.details)]
    for code in _plugin_code(record):
        copy = folder / CODE / code.name
        if not _INSTALLED.isdisjoint(code.parts):
            packages += metadata.packages_distributions().get(code.stem, [])
        elif code.is_dir():
            shutil.copytree(code, copy, ignore=_NO_CODE, ignore_dangling_symlinks=True)
        else:
            copy.parent.mkdir(exist_ok=True)
            shutil.copyfile(code, copy)

    scorer = SCORERS.get(settings.get("scorer", ""))
    n = settings["n"] if scorer and scorer.fixed_length else -1
    return Interface(
        example=_example(inputs, max(n, 2)),
        input_shape=None if inputs.feature_names else (n, *inputs.item_shape),
        output_shape=(n, CLASSES) if record.kind == "topk" else (n,),
        requirements=[_pinned(package) for package in dict.fromkeys(packages)],
    )


def _plugin_code(record: Record) -> list[Path]:
    """Of the scorer alone: the method has done its job."""
    try:
        return plugins.code_of([{"scorer": record.settings.get("scorer")}])
    except Invalid as error:
        raise UserError(f"It needs its scorer's code, but {error}") from error


def _example(inputs: Inputs, count: int) -> NDArray[Any]:
    """Plain images from dark to light, or rows from below the features' means to above."""
    steps = np.linspace(-1, 1, count).reshape(count, *[1] * len(inputs.item_shape))
    if inputs.feature_mean is None:
        return np.broadcast_to(128 + 64 * steps, (count, *inputs.item_shape)).astype(np.uint8)
    rows: NDArray[Any] = np.array(inputs.feature_mean) + steps * np.array(inputs.feature_std)
    return rows


def _pinned(package: str) -> str:
    return f"{package}=={metadata.version(package).partition('+')[0]}"
