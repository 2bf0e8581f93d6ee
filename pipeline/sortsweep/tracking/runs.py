"""Write the runs of one experiment, and their parents. Only what differs is written."""

import json
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, Metric, Param, Run, RunTag

from sortsweep.settings.values import Settings
from sortsweep.store.records import Record
from sortsweep.tracking import tags
from sortsweep.tracking.description import model_description
from sortsweep.tracking.listing import ListedRun, Listing, Parent, version

# MLflow has only these three ways for a run to end.
_STATUS = {"finished": "FINISHED", "diverged": "FAILED", "stopped": "KILLED"}
_SOURCE = {"mlflow.source.name": "sortsweep"}


class Runs:
    """
    Attributes:
        logged: How many records have been written.
        ids: Of the runs that the user has not deleted, by their names in the store.
    """

    def __init__(self, client: MlflowClient, experiment: str, present: Iterable[Run]) -> None:
        self._client, self._experiment = client, experiment
        self._runs: dict[str, Run] = {}
        self._parents: dict[str, Run] = {}
        for run in present:
            if tags.RUN in run.data.tags:
                self._runs[run.data.tags[tags.RUN]] = run
            elif tags.PARENT_KEY in run.data.tags:
                self._parents[run.data.tags[tags.PARENT_KEY]] = run
        self._parent_ids: dict[str, str] = {}  # of those that have been shown
        self._shown: set[str] = set()
        self.logged = 0
        self.ids: dict[str, str] = {
            name: run.info.run_id
            for name, run in self._runs.items()
            if run.info.lifecycle_stage == "active"
        }

    def tags(self) -> dict[str, dict[str, str]]:
        return {name: run.data.tags for name, run in self._runs.items()}

    def set_aside_retrained(self, listing: Listing) -> None:
        """A run that is trained again gets a new run here, so the old curves and model stay."""
        for name, entry in listing.runs.items():
            known = self._runs[name].data.tags if name in self._runs else {}
            logged = known.get(tags.LOGGED, "")  # the first release put a file's size here
            is_same = entry.record and version(entry.record) == logged
            if " " in logged and known.get("outcome") != "stopped" and not is_same:
                former, run_id = f"{name} until {logged}", self._runs.pop(name).info.run_id
                self._client.set_tag(run_id, tags.RUN, former)
                self._runs[former] = self._client.get_run(run_id)
                self.ids.pop(name, None)

    def show_cells(self, listing: Listing) -> None:
        spans: dict[str, list[int]] = {}
        for entry in listing.runs.values():
            if entry.parent:
                spans.setdefault(entry.parent.key, []).extend(_span(entry))
        for cell in listing.cells:
            self._show_parent(cell, spans.get(cell.key) or [_now()])

    def show(self, name: str, entry: ListedRun, *, explains_model: bool) -> str | None:
        """Returns the run's ID in MLflow, unless the user has deleted it there."""
        client, known, record = self._client, self._runs.get(name), entry.record
        if known and known.info.lifecycle_stage == "deleted":
            return None
        self._shown.add(name)
        start, end = _span(entry)
        wanted = {tags.RUN: name, tags.NAME: entry.name, tags.ROLE: entry.role}
        wanted |= _SOURCE | entry.tags | (_provenance(record) if record else {})
        if entry.parent:
            wanted[tags.PARENT] = self._show_parent(entry.parent, [start, end])
        run = known or client.create_run(self._experiment, start, wanted)
        run_id = self.ids[name] = str(run.info.run_id)
        if explains_model and record and entry.has_model and tags.DESCRIPTION not in run.data.tags:
            wanted[tags.DESCRIPTION] = model_description(run_id, record)
        if not entry.parent and tags.PARENT in run.data.tags:
            client.delete_tag(run_id, tags.PARENT)

        is_new = record is not None and run.data.tags.get(tags.LOGGED) != version(record)
        # A run with both may have just ended, or be going on after a stop.
        sources = [source for source in (record, entry.progress) if source]
        metrics = []
        if is_new or entry.progress:
            curve = max((each.curve for each in sources), key=len)
            metrics = new_points(client, run, curve, start, end)
        # A tuning run may become a final one, and then lacks its test scores.
        is_promoted = run.data.tags.get(tags.ROLE) == "tuning" and entry.role != "tuning"
        if record and (is_new or is_promoted):
            # At step 0, since MLflow then draws a bar, and not a line of one point.
            shown = record.as_tuning_run() if entry.role == "tuning" else record
            finals = shown.metrics | {"seconds": record.seconds}
            metrics += [Metric(key, value, end, 0) for key, value in finals.items()]
            if record.data and not (run.inputs and run.inputs.dataset_inputs):
                client.log_inputs(run_id, [_dataset(record.data)])
        self._write(run, wanted, sources[0].settings if sources else {}, metrics)

        if entry.progress:
            self._set_status(run, "RUNNING", None)
        elif record:
            self._set_status(run, _STATUS[record.outcome], end)
        elif run.info.status == "RUNNING":
            self._set_status(run, "KILLED", end)
        if record and is_new:
            client.set_tag(run_id, tags.LOGGED, version(record))  # last: it says that all is there
            self.logged += 1
        return run_id

    def retire_parents(self) -> None:
        """Delete those that are left with no run. The mark tells them from what a user deletes."""
        needed = set(self._parent_ids.values()) | {
            run.data.tags.get(tags.PARENT)
            for name, run in self._runs.items()
            if name in self.ids and name not in self._shown
        }
        for parent in self._parents.values():
            if parent.info.run_id not in needed and parent.info.lifecycle_stage == "active":
                self._client.set_tag(parent.info.run_id, tags.ROLE, "retired")
                self._client.delete_run(parent.info.run_id)

    def _show_parent(self, parent: Parent, times: Sequence[int]) -> str:
        if parent.key in self._parent_ids:
            return self._parent_ids[parent.key]
        wanted = {tags.PARENT_KEY: parent.key, tags.NAME: parent.name, tags.ROLE: parent.role}
        wanted |= _SOURCE | parent.tags
        run = self._parents.get(parent.key)
        run = run or self._client.create_run(self._experiment, min(times), wanted)
        self._parent_ids[parent.key] = run.info.run_id
        if run.info.lifecycle_stage == "deleted":
            if run.data.tags.get(tags.ROLE) != "retired":
                return self._parent_ids[parent.key]
            self._client.restore_run(run.info.run_id)
        # A metric cannot be deleted. One that no longer holds, as a lone seed's spread, is NaN.
        known = {key: value for key, value in run.data.metrics.items() if not math.isnan(value)}
        ours = [key for key in known if key.endswith(("_mean", "_std"))]
        values = dict.fromkeys(ours, math.nan) | parent.metrics
        metrics = [Metric(key, x, _now(), 0) for key, x in values.items() if known.get(key) != x]
        self._write(run, wanted, parent.settings, metrics)
        if metrics or run.info.status != "FINISHED":
            self._set_status(run, "FINISHED", max(times))
        return self._parent_ids[parent.key]

    def _write(
        self, run: Run, wanted: Mapping[str, str], settings: Settings, metrics: list[Metric]
    ) -> None:
        changed = [RunTag(k, v) for k, v in wanted.items() if run.data.tags.get(k) != v]
        params = [Param(k, str(v)) for k, v in settings.items() if k not in run.data.params]
        if metrics or params or changed:
            self._client.log_batch(run.info.run_id, metrics, params, changed)

    def _set_status(self, run: Run, status: str, end: int | None) -> None:
        if end is None:
            if run.info.status != status:
                self._client.update_run(run.info.run_id, status)
        elif (run.info.status, run.info.end_time) != (status, end):
            self._client.set_terminated(run.info.run_id, status, end)


def new_points(
    client: MlflowClient, run: Run, curve: Sequence[Mapping[str, float]], start: int, end: int
) -> list[Metric]:
    """The points of a curve that MLflow lacks. Times must rise: the UI shows the latest."""
    points = []
    for key in dict.fromkeys(key for point in curve for key in point if key != "step"):
        # The curves get names of their own: MLflow's tables show a metric's last value, and a
        # run's validation score is that of its best checkpoint.
        name = f"curve/{key}"
        known = client.get_metric_history(run.info.run_id, name) if name in run.data.metrics else []
        seen = {(metric.step, metric.value) for metric in known}
        at = max((metric.timestamp for metric in known), default=0)
        for point in curve:
            if key in point and (point["step"], point[key]) not in seen:
                share = point["step"] / max(curve[-1]["step"], 1)
                at = max(at + 1, int(start + (end - start) * share))
                points.append(Metric(name, point[key], at, int(point["step"])))
    return points


def milliseconds(record: Record) -> int:
    """When the run ended."""
    return int(datetime.fromisoformat(record.finished_at).timestamp() * 1000)


def _span(entry: ListedRun) -> tuple[int, int]:
    if entry.record:
        end = milliseconds(entry.record)
        return end - int(entry.record.seconds * 1000), end
    return int(entry.progress.started_at * 1000) if entry.progress else _now(), _now()


def _now() -> int:
    return int(time.time() * 1000)


def _provenance(record: Record) -> dict[str, str]:
    about = {
        "outcome": record.outcome,
        "kind": record.kind,
        "mlflow.source.git.commit": record.commit,
        "hardware": record.hardware.get("gpu") or record.hardware.get("cpu"),
        "data.digest": record.data and record.data["digest"],
        **{f"revision.{part}": revision for part, revision in record.revisions.items()},
    }
    return {key: str(value) for key, value in about.items() if value is not None}


def _dataset(data: Mapping[str, str]) -> DatasetInput:
    source = json.dumps({"uri": "data/prepared"})
    digest = data["digest"][:32]  # MLflow takes 36 characters. The tag has it whole
    return DatasetInput(Dataset(data["name"], digest, "local", source))
