"""Log the curves of the runs in training, and each run that ends, until a sweep is over."""

import select
import sys
import time

from sortsweep.errors import UserError
from sortsweep.files import locked
from sortsweep.store.progress import RunProgress, running_now
from sortsweep.studies.project import Project
from sortsweep.tracking.address import Address, address_of
from sortsweep.tracking.index import read_index
from sortsweep.tracking.mirror import mirror

# Seconds. Under DVC, a sweep that is over before the first look never pays for importing MLflow.
_FIRST_LOOK, _LOOK_EVERY, _AFTER_A_FAILURE = 10.0, 3.0, 60.0
_REST = 4  # after mirroring, it rests this many times as long as that kept a core busy


def follow(project: Project) -> None:
    """It ends with its standard input. A sweep that is done writes to that, for a last look."""
    sent: dict[str, int] = {}  # a run in training -> how many points of its curve MLflow has
    mirrored: object = None
    wait, rested, is_last = _FIRST_LOOK, 0.0, False
    while not is_last:
        is_last, wait = bool(select.select([sys.stdin], [], [], wait)[0]), _LOOK_EVERY
        if is_last and not sys.stdin.read():
            return  # the sweep has died
        running = [each for each in running_now(project.store) if each.curve]
        # A run that ends adds a folder to the store, or else leaves the running ones.
        now = [each.run for each in running], project.store.folder.stat().st_mtime_ns
        try:
            if is_last or (now != mirrored and time.monotonic() >= rested):
                started = time.process_time()
                mirror(project)
                mirrored, rested = now, time.monotonic() + _REST * (time.process_time() - started)
            if grown := [each for each in running if sent.get(each.run) != len(each.curve)]:
                sent |= _log_curves(address_of(project), grown)
        except UserError as error:
            print(" ".join(str(error).split()), flush=True)  # the sweep shows the first one
            wait = _AFTER_A_FAILURE


def _log_curves(address: Address, running: list[RunProgress]) -> dict[str, int]:
    """Unlike `mirror`, this plans no study, so it can follow every evaluation."""
    from sortsweep.tracking.client import connected
    from sortsweep.tracking.runs import new_points

    sent = {}
    with locked(address.lock, "sortsweep track"), connected(address) as client:
        studies = read_index(address).studies
        for each in running:
            if each.study in studies and (run_id := studies[each.study].run_ids.get(each.run)):
                run = client.get_run(run_id)
                start, end = int(each.started_at * 1000), int(each.updated_at * 1000)
                if run.info.lifecycle_stage == "active":
                    client.log_batch(run_id, new_points(client, run, each.curve, start, end))
                sent[each.run] = len(each.curve)
    return sent
