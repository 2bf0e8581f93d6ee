"""One run to be trained, and what the store already holds of it."""

import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from sortsweep.data import Prepared
from sortsweep.experiments.kind import Kind
from sortsweep.settings.values import Settings
from sortsweep.store import Store
from sortsweep.store.manifests import Manifest
from sortsweep.store.records import Record


@dataclass(frozen=True)
class Job:
    run: str
    kind: str
    settings: Settings
    data: dict[str, Any] | None  # as in a record
    revisions: dict[str, int | str]
    study: str
    label: str
    stop_at: int | None = None
    weights_of: str | None = None  # `load` gives this run's weights in place of a checkpoint

    def until(self, step: int | None) -> "Job":
        return replace(self, stop_at=step)


def make_job(kind: Kind, settings: Settings, data: Prepared | None, study: str, label: str) -> Job:
    return Job(
        run=kind.run_name(settings, data.digest if data else None),
        kind=kind.name,
        settings=settings,
        data={"name": data.name, "digest": data.digest, "facts": data.facts} if data else None,
        revisions=kind.revisions(settings),
        study=study,
        label=label,
    )


class Records(dict[str, Record | None]):
    """The store's records, each read once."""

    def __init__(self, store: Store) -> None:
        super().__init__()
        self.store = store

    def __missing__(self, run: str) -> Record | None:
        self[run] = self.store.record(run)
        return self[run]

    def done(self, job: Job) -> bool:
        record = self[job.run]
        if record is None:
            return False
        if record.outcome != "stopped":
            return True
        return job.stop_at is not None and record.curve[-1]["step"] >= job.stop_at

    def what_happened(self, job: Job) -> str | None:
        """To a run that is not done, as the end of a sentence. None if it was never started."""
        if cause := self.store.failure(job.run):
            return f"failed with {textwrap.shorten(cause, 200)}"
        if self[job.run] is None and self.store.record_path(job.run).exists():
            return "has a damaged record"
        if self.store.checkpoint_path(job.run).exists():
            return "has started and not finished"
        return None

    def of(self, manifests: Iterable[Manifest]) -> dict[str, Record]:
        runs = (run for manifest in manifests for run in manifest.run_names())
        return {run: record for run in runs if (record := self[run])}
