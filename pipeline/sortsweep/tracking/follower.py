"""Log the curves of the runs in training, and each run that ends, until a sweep is over."""

import select
import sys
import time

from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.store.progress import RunProgress, running_now
from sortsweep.studies.project import Project
from sortsweep.tracking import tags
from sortsweep.tracking.address import address_of
from sortsweep.tracking.mirror import mirror
from sortsweep.tracking.model_files import Export

# Seconds. A sweep that is over before the first look never pays for importing MLflow.
_FIRST_LOOK, _LOOK_EVERY, _AFTER_A_FAILURE = 10.0, 3.0, 60.0
_REST = 4  # after mirroring, it rests this many times as long as that kept a core busy


def follow(project: Project, export: Export) -> None:
    """It ends when its standard input does, as that does when the sweep dies."""
    sent: dict[str, int] = {}  # a run in training -> the last step that MLflow has of it
    mirrored: object = None
    wait, rested = _FIRST_LOOK, 0.0
    while not select.select([sys.stdin], [], [], wait)[0]:
        wait = _LOOK_EVERY
        running = [each for each in running_now(project.store) if each.curve]
        # A run that ends adds a folder to the store, or else leaves the running ones.
        now = [each.run for each in running], project.store.folder.stat().st_mtime_ns
        try:
            if now != mirrored and time.monotonic() >= rested:
                started = time.process_time()
                mirror(project, export)
                mirrored, rested = now, time.monotonic() + _REST * (time.process_time() - started)
            if grown := [each for each in running if sent.get(each.run) != each.curve[-1]["step"]]:
                sent |= _log_curves(project, grown)
        except UserError as error:
            print(" ".join(str(error).split()), flush=True)  # the sweep shows the first one
            wait = _AFTER_A_FAILURE


def _log_curves(project: Project, running: list[RunProgress]) -> dict[str, int]:
    from sortsweep.tracking.client import connected
    from sortsweep.tracking.experiments import Experiments
    from sortsweep.tracking.runs import new_points

    sent, address = {}, address_of(project)
    with (
        locked(project.main_folder / "mlflow.db.lock", "sortsweep track"),
        connected(address) as client,
    ):
        experiments = Experiments(client, address, project)
        for each in running:
            experiment = experiments.of(each.study)
            identities = [experiment.experiment_id] if experiment else []
            for run in client.search_runs(identities, f"tags.{tags.RUN} = '{each.run}'"):
                points = new_points(client, run, each.curve, int(each.updated_at * 1000))
                client.log_batch(run.info.run_id, points)
                sent[each.run] = int(each.curve[-1]["step"])
    return sent
