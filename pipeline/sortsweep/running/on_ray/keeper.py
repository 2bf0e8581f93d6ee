"""The actor through which trials reach the store, so that a cluster needs no shared disk."""

import time
import uuid
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sortsweep.errors import UserError
from sortsweep.files import write_atomically
from sortsweep.store import Store
from sortsweep.store.records import Record
from sortsweep.trial import Update


class Keeper:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder)
        self._updates: dict[str, Update] = {}

    def sees(self, path: Path) -> bool:
        return path.exists()

    def load(self, run: str, weights_of: str | None) -> bytes | None:
        store = self._store
        path = store.weights_path(weights_of) if weights_of else store.checkpoint_path(run)
        return path.read_bytes() if path.is_file() else None

    def save(self, run: str, checkpoint: bytes) -> None:
        write_atomically(self._store.checkpoint_path(run), checkpoint)

    def finish(self, record: Record, weights: bytes | None) -> None:
        self._store.write_record(record, weights)

    def report(self, run: str, update: Update) -> None:
        self._updates[run] = update

    def take_updates(self) -> dict[str, Update]:
        updates, self._updates = self._updates, {}
        return updates


class Updates:
    """Fetches the trials' reports for the driver, which never waits for them."""

    def __init__(self, keeper: Any) -> None:
        self._keeper = keeper
        self._answer: Any = None
        self._due = 0.0

    def take(self) -> dict[str, Update]:
        if self._answer is None and time.monotonic() >= self._due:
            self._answer = self._keeper.take_updates.remote()
        if self._answer is None or not ray.wait([self._answer], timeout=0)[0]:
            return {}
        answer, self._answer, self._due = self._answer, None, time.monotonic() + 1
        try:
            return dict(ray.get(answer))
        except ray.exceptions.RayError:  # the keeper is being restarted
            return {}


def start_keeper(store: Store) -> Any:
    """Start it on the driver's node. It dies with the driver, which holds the store's lock."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    actor = ray.remote(Keeper).options(
        num_cpus=0, max_restarts=-1, max_task_retries=3, scheduling_strategy=here
    )
    return actor.remote(store.folder.resolve())


def check_keeper(keeper: Any, store: Store) -> None:
    """Ray lends a driver on another machine the head's node, whose disk is not ours."""
    token = store.folder.resolve() / f".{uuid.uuid4().hex}"
    write_atomically(token, b"")
    try:
        if not ray.get(keeper.sees.remote(token)):
            raise UserError(
                "This machine is not a node of the Ray cluster. Run sortsweep on the head, or "
                "join with `ray start --address ADDRESS --num-cpus 0` first."
            )
    finally:
        token.unlink()
