"""`sortsweep.run` and `sortsweep.plan`. They import late, so that `import sortsweep` is quick."""

from __future__ import annotations

import logging
import os
import random
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortsweep.calls import show_messages
from sortsweep.errors import Invalid, UserError
from sortsweep.planning.listing import load_runs
from sortsweep.settings import values
from sortsweep.studies.project import RESOURCES, load_project

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)
FilePath = str | os.PathLike[str]


def run(
    study: FilePath | Mapping[str, Any],
    *,
    project: FilePath = ".",
    profile: str | None = None,
    where: Mapping[str, Any] | None = None,
    local: bool = False,
    address: str | None = None,
    seconds: float | None = None,
    cpus: int | None = None,
    gpus: float | None = None,
    jobs: int | None = None,
) -> pandas.DataFrame:
    """Train what a study lacks, as `sortsweep run` does, and return `load_runs` of it.

    Args:
        study: A study's name or file, or a mapping with a study's keys. That is saved as
            sweeps/NAME.yaml, but never over a file that a person wrote or edited.
        project: The folder that holds params.yaml.
        profile: In place of the one in params.yaml.
        where: Only the cells and seeds with these values, as in {"n": 5, "seed": [1, 2]}.
        local: Train in this process, without Ray or MLflow.
        address: The Ray cluster to join.
        seconds: Save checkpoints and stop after this long.
        cpus, gpus, jobs: What each trial gets, and the most trials at a time.

    Raises:
        UserError: The study has a mistake, or a run failed. Finished runs are kept.
    """
    from sortsweep.calls.running import shortfall, train
    from sortsweep.calls.saving import saved
    from sortsweep.calls.selection import select

    show_messages()
    budget = None if seconds is None else _parsed("seconds", values.positive, seconds)
    deadline = budget and time.time() + budget
    asked = {"cpus": cpus, "gpus": gpus, "jobs": jobs}
    resources = {k: _parsed(k, RESOURCES[k], x) for k, x in asked.items() if x is not None}
    folder = load_project(Path(project).resolve(), profile).folder
    with saved(study, folder) if isinstance(study, Mapping) else nullcontext(_path(study)) as path:
        selection = select(
            [path],
            project=folder,
            profile=profile,
            where=_conditions(where),
            local=local,
            address=address,
            resources=resources,
        )
    with _keeping_the_callers_state():
        queue = train(selection, deadline=deadline, tracked=True)
    if spent := shortfall(queue):
        log.warning("%s", spent)
    return load_runs(selection.studies[0].name, project=folder, profile=profile)


def plan(
    *studies: FilePath,
    project: FilePath = ".",
    profile: str | None = None,
    where: Mapping[str, Any] | None = None,
) -> pandas.DataFrame:
    """A row for each cell: its axes, and how many of its runs and tuning runs are missing.

    It trains and downloads nothing. Without `studies`, it takes those that params.yaml lists. The
    other arguments are those of `run`.
    """
    import pandas

    from sortsweep.calls.selection import select

    paths, folder = list(map(_path, studies)), Path(project).resolve()
    selection = select(paths, project=folder, profile=profile, where=_conditions(where), local=True)
    cells = [cell for cell in selection.plan().cells if cell.seeds or cell.cell.skipped]
    counts = pandas.DataFrame(
        {
            "runs": len(cell.seeds),
            "missing": len(cell.seeds) - cell.runs_done,
            "tuning_runs": cell.tuning_runs,
            "tuning_missing": cell.tuning_runs - cell.tuning_done,
            "skipped": cell.cell.skipped,
        }
        for cell in cells
    )
    axes = pandas.DataFrame({"study": cell.study.name, **cell.cell.axes} for cell in cells)
    return axes.rename(columns={key: f"setting_{key}" for key in counts.columns}).join(counts)


def _parsed(name: str, parse: values.Parser, value: object) -> Any:
    try:
        return parse(value)
    except Invalid as error:
        raise UserError(f"{name}: {error}") from None


def _path(study: object) -> Path:
    if not isinstance(study, str | os.PathLike):
        raise UserError(
            f"Give a study by its name or its file, and not as a {type(study).__name__}."
        )
    return Path(study)


def _conditions(where: Mapping[str, Any] | None) -> list[str]:
    def listed(given: Any) -> Iterable[object]:
        return given if isinstance(given, Iterable) and not isinstance(given, str) else [given]

    if not isinstance(where, Mapping | None):
        raise UserError(f'where must be a mapping such as {{"n": 5}}, but is {where!r}.')
    return [f"{k}={','.join(map(str, listed(given)))}" for k, given in (where or {}).items()]


@contextmanager
def _keeping_the_callers_state() -> Iterator[None]:
    """A trial in this process seeds the generators and sets torch up for itself."""
    import numpy as np
    import torch

    cudnn, deterministic = torch.backends.cudnn, torch.are_deterministic_algorithms_enabled()
    restorers: list[tuple[Any, Any]] = [
        (random.setstate, random.getstate()),
        (np.random.set_state, np.random.get_state()),
        (torch.set_rng_state, torch.get_rng_state()),
        (torch.set_num_threads, torch.get_num_threads()),
        (torch.set_default_dtype, torch.get_default_dtype()),
        (torch.set_grad_enabled, torch.is_grad_enabled()),
        (torch.set_float32_matmul_precision, torch.get_float32_matmul_precision()),
        (torch.use_deterministic_algorithms, deterministic),
    ]
    flags = {name: getattr(cudnn, name) for name in ("allow_tf32", "benchmark", "deterministic")}
    try:
        yield
    finally:
        for restore, value in restorers:
            restore(value)
        for name, value in flags.items():
            setattr(cudnn, name, value)
