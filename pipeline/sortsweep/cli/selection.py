"""What the options that `plan` and `run` share ask for."""

from argparse import Namespace
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sortsweep.errors import Invalid, UserError, not_among
from sortsweep.parts import plugins
from sortsweep.running.options import SweepOptions
from sortsweep.settings import Setting
from sortsweep.studies import EVERYTHING, Study, Where, load_studies
from sortsweep.studies.changes import Changes, split_assignment
from sortsweep.studies.project import Project, load_project


@dataclass(frozen=True)
class Selection:
    project: Project
    studies: list[Study]
    where: Where
    sweep: SweepOptions


def select(options: Namespace) -> Selection:
    project = load_project(Path.cwd(), options.profile)
    changes = Changes.parse(options.set, no_search=options.no_search)
    studies = load_studies(project, options.studies, changes)
    used = {"protocol", "seed", "seeds", "folds"}.union(
        *(c.settings for s in studies for c in s.cells)
    )
    for key in changes.settings.keys() - used:
        raise UserError(f"--set {key}: no cell's method or scorer uses it.")
    flags = {key: getattr(options, key) for key in ("cpus", "gpus", "jobs") if key in options}
    sweep = SweepOptions(
        replace(project.profile.resources, **flags),
        local=options.local,
        address=None if options.address == "local" else options.address,
        wait=options.wait,
        plugin_code=tuple(plugins.code_of(c.settings for study in studies for c in study.cells)),
    )
    return Selection(project, studies, _where(options.where, studies), sweep)


def _where(conditions: list[str], studies: list[Study]) -> Where:
    if not conditions:
        return EVERYTHING
    keys: dict[str, Setting] = {}
    for study in reversed(studies):
        for cell in study.cells:
            keys |= study.kind.keys(cell.settings)
    allowed: dict[str, list[Any]] = {}
    for condition in conditions:
        key, listed = split_assignment("--where", condition)
        if key not in keys:
            raise UserError(f"--where: {not_among(key, 'a setting', keys)}")
        try:
            allowed.setdefault(key, []).extend(map(keys[key].parse, listed))
        except Invalid as error:
            raise UserError(f"--where {key}: {error}") from None
    where = Where(allowed)
    if not any(study.chosen_seeds(cell, where) for study in studies for cell in study.cells):
        raise UserError(f"--where {' '.join(conditions)} matches no run of this profile.")
    cells = [cell for study in studies for cell in study.cells]
    of_cells = Where({k: v for k, v in allowed.items() if k not in ("seed", "fold")})
    for problem in of_cells.unmatched(cells, "here"):
        raise UserError(f"--where: {problem}")
    return where
