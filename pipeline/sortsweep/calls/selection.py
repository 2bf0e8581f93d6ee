"""What the options that `plan` and `run` share ask for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sortsweep.errors import Invalid, UserError, not_among
from sortsweep.parts import plugins
from sortsweep.planning import Plan, datasets
from sortsweep.running.on_ray.environment import prepare_for_ray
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

    def plan(self) -> Plan:
        """What is done and what is missing. It downloads and trains nothing."""
        data = datasets.gather(self.project, self.studies, self.where, "local")
        return Plan(self.studies, self.project, data, self.where, with_history=False)


def select(
    studies: Sequence[Path],
    *,
    project: Path,
    profile: str | None = None,
    where: Sequence[str] = (),
    settings: Sequence[str] = (),
    no_search: bool = False,
    local: bool = False,
    address: str | None = None,
    wait: bool = False,
    resources: Mapping[str, Any] | None = None,
) -> Selection:
    """`where` and `settings` hold text such as "n=5,7"."""
    if not local:  # Before any plug-in is loaded, since it may import Ray.
        address = address or os.environ.get("RAY_ADDRESS") or None
        prepare_for_ray(joins_cluster=address not in (None, "local"))
    elif address or wait:
        raise UserError("--local works without Ray, so it cannot go with --address or --wait.")
    loaded = load_project(project, profile)
    changes = Changes.parse(list(settings), no_search=no_search)
    found = load_studies(loaded, studies, changes)
    used = {"protocol", "seed", "seeds", "folds"}.union(
        *(c.settings for s in found for c in s.cells)
    )
    for key in changes.settings.keys() - used:
        raise UserError(
            f"--set {key}: no cell uses it, given its method, scorer and other settings."
        )
    sweep = SweepOptions(
        replace(loaded.profile.resources, **resources or {}),
        local=local,
        address=None if address == "local" else address,
        wait=wait,
        plugin_code=tuple(plugins.code_of(c.settings for study in found for c in study.cells)),
    )
    return Selection(loaded, found, _where(where, found), sweep)


def _where(conditions: Sequence[str], studies: list[Study]) -> Where:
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
