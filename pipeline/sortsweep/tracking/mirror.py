"""Mirror the records into MLflow. The only module that knows MLflow."""

import hashlib
import logging
import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.store import Store
from sortsweep.store.records import Record
from sortsweep.studies.project import Project
from sortsweep.text import describe

# By default a server that is down is retried for minutes.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "1")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, Run, RunTag, ViewType
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("alembic").setLevel(logging.ERROR)

_STATUS = {"finished": "FINISHED", "diverged": "FAILED", "stopped": "KILLED"}
_RUN_TAG, _LOGGED_TAG, _MIRRORED_TAG = "run", "sortsweep.logged", "sortsweep.mirrored"
_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
_BATCH = 900  # MLflow takes 1,000 metrics, parameters and tags together


def tracking_uri(project: Project) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{project.home / 'mlflow.db'}"


def shown_uri(project: Project) -> str:
    return re.sub(r"//[^/@]*@", "//", tracking_uri(project))  # without a password


def mirror(project: Project) -> tuple[int, int]:
    """Log what MLflow lacks. Returns the number of runs that were logged, and of all runs."""
    studies = _runs_by_study(project.store)
    with locked(project.home / "mlflow.db.lock", "sortsweep track"):
        try:
            client = MlflowClient(tracking_uri(project))
            logged = sum(
                _mirror_study(client, project.store, study, runs) for study, runs in studies.items()
            )
        except (MlflowException, SQLAlchemyError) as error:
            cause = " ".join(str(error).split())[:300]
            hint = "" if "MLFLOW_TRACKING_URI" in os.environ else " Delete it to have it rebuilt."
            raise UserError(f"Cannot log to {shown_uri(project)}: {cause}.{hint}") from error
    return logged, sum(map(len, studies.values()))


def start_ui(project: Project, port: int) -> "subprocess.Popen[bytes]":
    command = ["server", "--backend-store-uri", tracking_uri(project), "--host", "127.0.0.1"]
    # With its default workers and job runner the server takes 2 GB.
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "mlflow", *command, "--port", str(port), "--workers", "1"],
        cwd=project.home,
        env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
        stdout=subprocess.DEVNULL,
        start_new_session=True,  # so that its workers can be stopped with it
    )


def _runs_by_study(store: Store) -> dict[str, dict[str, dict[str, str]]]:
    """The tags, among them its name in MLflow, of each recorded run of each study."""
    recorded = set(store.run_names())
    studies: defaultdict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    listed = set()
    for manifest in (m for profile in store.profiles() for m in store.manifests(profile)):
        listed.update(manifest.run_names())
        for cell in manifest.cells:
            named = [
                (trial.run, "tuning", f"tuning {describe(cell.axes | trial.values)}")
                for trial in (cell.search.trials if cell.search else [])
            ]
            for seed, run in zip(cell.seeds, cell.runs, strict=False):
                named.append((run, "final", describe(cell.axes | {manifest.replicate: seed})))
            for run, role, name in named:
                if run in recorded:
                    tags = {"mlflow.runName": name, "role": role, "profile": manifest.profile}
                    studies[manifest.study][run] = tags
    # A cell that was taken out of its study keeps its runs.
    for run in sorted(recorded - listed):
        record = store.record(run)
        if record and record.study and record.kind != "examples":
            keys = ("task", "method", "scorer", "n", "steepness", "lr", "seed", "fold")
            name = describe({key: record.settings[key] for key in keys if key in record.settings})
            studies[record.study][run] = {"mlflow.runName": name or run[:12], "role": "unlisted"}
    return studies


def _mirror_study(
    client: MlflowClient, store: Store, study: str, runs: dict[str, dict[str, str]]
) -> int:
    # A record only ever grows, when a stopped trial goes on. So its size tells its versions apart.
    sizes = {run: str(store.record_path(run).stat().st_size) for run in runs}
    state = hashlib.sha256(repr([sorted(sizes.items()), sorted(runs.items())]).encode()).hexdigest()
    experiment = client.get_experiment_by_name(study)
    if experiment is None:
        experiment = client.get_experiment(client.create_experiment(study, tags=_TRAINING))
    elif experiment.lifecycle_stage == "deleted":
        client.restore_experiment(experiment.experiment_id)
    if experiment.tags.get(_MIRRORED_TAG) == state:
        return 0  # listing a large experiment's runs would take most of a minute

    present = {r.data.tags.get(_RUN_TAG): r for r in _all_runs(client, experiment.experiment_id)}
    logged = 0
    for run, tags in runs.items():
        known = present.get(run)
        deleted = known is not None and known.info.lifecycle_stage == "deleted"
        if deleted:
            continue
        if known and known.data.tags.get("role") == "unlisted" != tags["role"]:
            # It was logged before its study's manifest listed it.
            client.log_batch(known.info.run_id, tags=[RunTag(*tag) for tag in tags.items()])
        if known and known.data.tags.get(_LOGGED_TAG) == sizes[run]:
            continue
        if record := store.record(run):
            run_id = _log_run(client, experiment.experiment_id, record, tags, known)
            # Last, so that an interrupted run is completed next time.
            client.set_tag(run_id, _LOGGED_TAG, sizes[run])
            logged += 1
    client.set_experiment_tag(experiment.experiment_id, _MIRRORED_TAG, state)
    return logged


def _all_runs(client: MlflowClient, experiment: str) -> Iterator[Run]:
    token = None
    while True:
        page = client.search_runs([experiment], run_view_type=ViewType.ALL, page_token=token)
        yield from page
        if not (token := page.token):
            return


def _log_run(
    client: MlflowClient, experiment: str, record: Record, tags: dict[str, str], known: Run | None
) -> str:
    end = int(datetime.fromisoformat(record.finished_at).timestamp() * 1000)
    start = end - int(record.seconds * 1000)
    run = known or client.create_run(experiment, start, tags | {_RUN_TAG: record.run})
    run_id: str = run.info.run_id

    # The curves get names of their own: MLflow's tables show a metric's last value, and a run's
    # validation score is that of its best checkpoint.
    points = [
        Metric(f"curve/{key}", value, end, int(point["step"]))
        for point in record.curve
        for key, value in point.items()
        if key != "step"
    ]
    if known:
        keys = {point.key for point in points}
        seen = {(m.key, m.step) for key in keys for m in client.get_metric_history(run_id, key)}
        points = [point for point in points if (point.key, point.step) not in seen]
    last_step = int(record.curve[-1]["step"]) if record.curve else 0
    finals = record.metrics | {"seconds": record.seconds}
    metrics = points + [Metric(key, value, end, last_step) for key, value in finals.items()]

    about: dict[str, Any] = {
        "outcome": record.outcome,
        "kind": record.kind,
        "mlflow.source.name": "sortsweep",
        "mlflow.source.git.commit": record.commit,
        "hardware": record.hardware.get("gpu") or record.hardware.get("cpu"),
    }
    client.log_batch(
        run_id,
        metrics=metrics[:_BATCH],
        params=[Param(key, str(value)) for key, value in record.settings.items()],
        tags=[RunTag(key, str(value)) for key, value in about.items() if value],
    )
    for first in range(_BATCH, len(metrics), _BATCH):
        client.log_batch(run_id, metrics=metrics[first : first + _BATCH])
    client.set_terminated(run_id, _STATUS[record.outcome], end)
    return run_id
