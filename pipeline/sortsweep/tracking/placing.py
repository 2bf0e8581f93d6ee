"""The place of each run in an experiment, given what MLflow already holds."""

import os
from collections.abc import Mapping
from dataclasses import replace

from sortsweep.store import Store
from sortsweep.store.records import Record
from sortsweep.tracking import tags
from sortsweep.tracking.listing import ListedRun, Listing, Role, group

KnownTags = Mapping[str, Mapping[str, str]]  # a run's name in the store -> its tags in MLflow
_LISTED = ("final", "tuning")
_NAMED_BY_ROLE = ("superseded", "unlisted", "unfinished")


def placed(listing: Listing, known: KnownTags, store: Store) -> dict[str, ListedRun]:
    """The listing's entries, and a place apart for each run that has dropped out of the tables."""
    entries = dict(listing.runs)
    for run, present in known.items():
        entry, was = entries.get(run), present.get(tags.ROLE)
        if entry and entry.role in _LISTED:
            continue
        record = entry.record if entry else store.record(run)
        if was == "dvc_exp":
            entries.pop(run, None)  # the copy that trains it looks after it
        elif entry and entry.progress:
            continue
        elif record is None and tags.LOGGED not in present:
            entries[run] = _set_apart(present, "unfinished", None)
        elif entry is None or was in (*_LISTED, "superseded"):
            entries[run] = _set_apart(present, "superseded", record)
    return entries


def for_dvc_experiment(listing: Listing, known: KnownTags) -> dict[str, ListedRun]:
    """The runs of a `dvc exp run --temp` copy, but for those that the project has placed."""
    experiment = os.environ.get("DVC_EXP_NAME", "unnamed")
    parent = group(f"DVC experiment {experiment}")

    def is_free(present: Mapping[str, str]) -> bool:
        if present.get(tags.ROLE) == "dvc_exp":
            return present.get("dvc_exp") == experiment or tags.LOGGED not in present
        return present.get(tags.ROLE) in (None, "unlisted", "unfinished")

    return {
        run: replace(
            entry,
            name=f"{experiment} {entry.name}",
            role="dvc_exp",
            parent=parent,
            tags=entry.tags | {"dvc_exp": experiment},
        )
        for run, entry in listing.runs.items()
        if is_free(known.get(run, {}))
    }


def _set_apart(present: Mapping[str, str], role: Role, record: Record | None) -> ListedRun:
    name = present.get(tags.NAME, "")
    if present.get(tags.ROLE) in _NAMED_BY_ROLE:
        name = name.removeprefix(f"{present[tags.ROLE]} ")
    return ListedRun(f"{role} {name}", role, group(f"{role} runs"), record)
