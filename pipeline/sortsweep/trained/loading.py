"""Load the model of a finished run."""

from __future__ import annotations

import os
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from sortsweep.errors import Invalid, UserError
from sortsweep.parts import plugins
from sortsweep.store.records import Record
from sortsweep.studies.project import Project, load_project

if TYPE_CHECKING:
    from torch import nn


def load_scorer(run: str, project: str | os.PathLike[str] = ".") -> nn.Module:
    """The scorer of a run at its best checkpoint, on the CPU and in evaluation mode.

    It maps items `(batch, n, *item_shape)` to scores `(batch, n)`; a lower score comes first.
    Images are floats in [0, 1] (SVHN: [-1, 1]); feature vectors are standardised (docs/data.md).

    Args:
        run: The run's name, or enough of its start to tell it from the others.
        project: The folder that holds params.yaml.
    """
    return load_run(load_project(Path(project).resolve()), run)[0]


def load_run(project: Project, run: str) -> tuple[nn.Module, Record, tuple[int, ...]]:
    """The scorer, its record and the shape of one item."""
    record = _find(project, run)
    path = project.store.weights_path(record.run)
    if record.kind != "sorting" or record.outcome != "finished":
        raise UserError(f"Run {run} has no scorer: it is a {record.outcome} {record.kind} run.")
    if not path.is_file():
        raise UserError(f"{path} is missing: this store was copied without its weights.")
    plugins.look_in(project.root)
    if plugins.is_plugin(record.settings["scorer"]):
        try:
            plugins.describe(record.settings["scorer"], "scorer")
        except Invalid as error:
            raise UserError(f"Run {run} needs its scorer's code, but {error}") from error
        if edited := plugins.edited_files(record, "scorer"):
            warnings.warn(
                f"{' and '.join(edited)} {'has' if len(edited) == 1 else 'have'} changed since run "
                f"{record.run[:12]} was trained, so its weights may give other scores now.",
                stacklevel=3,
            )

    from sortsweep.experiments.sorting.trial import build_scorer
    from sortsweep.training.archive import unpack

    weights = unpack(path.read_bytes(), str(path))
    item_shape = tuple(weights["item_shape"])
    scorer = build_scorer(record.settings, item_shape)
    try:
        scorer.load_state_dict(weights["scorer"])
    except RuntimeError as error:
        raise UserError(f"{record.settings['scorer']} no longer fits {path}: {error}") from error
    return scorer.eval(), record, item_shape


def _find(project: Project, run: str) -> Record:
    start = Path(run).name.lower()  # `runs/<run>` will do too
    names = [name for name in project.store.run_names() if start and name.startswith(start)]
    if len(names) > 1:
        raise UserError(f'{len(names)} runs start with "{run}". Give more of the name.')
    record = project.store.record(names[0]) if names else None
    if record is None:
        raise UserError(
            f'{project.store.folder} has no run "{run}". The column `run` of runs.csv names them.'
        )
    return record
