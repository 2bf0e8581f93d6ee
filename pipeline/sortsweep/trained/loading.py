"""Load the model of a finished run."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING

from sortsweep.errors import Invalid, UserError
from sortsweep.parts import plugins
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.trained.inputs import inputs_of

if TYPE_CHECKING:
    from torch import nn


def load_run(
    project: Project, run: str, *, raw: bool = False
) -> tuple[nn.Module, Record, tuple[int, ...]]:
    """The scorer, its record and the shape of one item. `sortsweep.load_scorer` explains `raw`."""
    record = project.store.find(run)
    if record.kind not in ("sorting", "ranking") or record.outcome != "finished":
        raise UserError(f"Run {run} has no scorer: it is a {record.outcome} {record.kind} run.")
    path = project.store.require_weights(record)
    plugins.look_in(project.folder)
    if plugins.is_plugin(record.settings.get("scorer")):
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

    from sortsweep.trained.networks import taking_raw_items, trained_network

    scorer, item_shape = trained_network(record.kind, record.settings, path)
    if raw:
        inputs = inputs_of(record, path, project.main_folder)
        scorer = taking_raw_items(scorer, record.kind, record.settings, inputs)
    return scorer, record, item_shape
