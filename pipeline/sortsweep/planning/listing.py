"""The project's runs as a table, for `sortsweep runs` and for Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from sortsweep.errors import UserError, not_among
from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.snapshot import Snapshot, snapshot
from sortsweep.store.rows import RUN_COLUMNS, Row, all_columns, run_row, run_rows, with_settings
from sortsweep.studies.project import load_project

if TYPE_CHECKING:
    import pandas


def load_runs(
    *studies: str,
    project: str | os.PathLike[str] = ".",
    profile: str | None = None,
    tuning: bool = True,
) -> pandas.DataFrame:
    """The runs that the project's studies have now, with the columns of runs.csv.

    The column `role` is "final" or "tuning". A cell that is out of date has one row with no scores.

    Args:
        studies: The names of the studies to list. By default it is all of them.
        project: The folder that holds params.yaml.
        profile: In place of the one in params.yaml.
        tuning: False leaves the tuning runs out, as runs.csv does.
    """
    import pandas

    rows = list_runs(
        snapshot(load_project(Path(project).resolve(), profile)), studies, tuning=tuning
    )
    return pandas.DataFrame(rows, columns=all_columns(RUN_COLUMNS, rows))


def load_curves(
    *studies: str,
    project: str | os.PathLike[str] = ".",
    profile: str | None = None,
    tuning: bool = True,
) -> pandas.DataFrame:
    """A row for each run and evaluation: its `step`, `loss` and validation scores, and settings.

    The arguments are those of `load_runs`.
    """
    import pandas

    found = snapshot(load_project(Path(project).resolve(), profile))
    rows: list[Row] = []
    for run in list_runs(found, studies, tuning=tuning):
        if record := found.records.get(str(run.get("run"))):
            about = {key: run[key] for key in ("study", "run", "role")}
            rows += [with_settings(about | point, record) for point in record.curve]
    return pandas.DataFrame(rows, columns=all_columns(("study", "run", "role", "step"), rows))


def list_runs(found: Snapshot, studies: Sequence[str], *, tuning: bool = True) -> list[Row]:
    by_name = {manifest.study: manifest for manifest in found.manifests}
    by_file = {manifest.file: manifest for manifest in found.manifests}
    chosen = [] if studies else [m for m in found.manifests if not KINDS[m.kind].supporting]
    for name in dict.fromkeys(studies):
        if (manifest := by_name.get(name) or by_file.get(os.path.normpath(name))) is None:
            what = f"a study that params.yaml lists or that has run in the {found.profile} profile"
            raise UserError(not_among(name, what, by_name))
        chosen.append(manifest)
    return run_rows(chosen, found.read.of(chosen), tuning=tuning)


def other_runs(found: Snapshot, studies: Sequence[str]) -> list[Row]:
    """Those of the store that the studies do not have now: from --set, or from other inputs."""
    names = {Path(name).stem for name in studies}
    others = (found.read[run] for run in found.read.store.run_names() if run not in found.records)
    return [
        run_row(record, {"study": record.study, "role": "other"})
        for record in others
        if record and not KINDS[record.kind].supporting and (record.study in names or not names)
    ]
