"""The actor through which trials reach the store, so that a cluster needs no shared disk."""

import time
import uuid
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sortsweep.errors import UserError
from sortsweep.files import write_atomically
from sortsweep.running.progress import Updates
from sortsweep.store import Store
from sortsweep.trial import Update


class StoreActor(Store):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._updates: dict[str, Update | None] = {}

    def sees(self, path: Path) -> bool:
        return path.exists()

    def report(self, run: str, update: Update | None) -> None:
        self._updates[run] = update

    def take_updates(self) -> Updates:
        updates, self._updates = self._updates, {}
        return updates


class Reports:
    """Fetches the trials' reports for the driver, which never waits for them."""

    def __init__(self, actor: Any) -> None:
        self._actor = actor
        self._answer: Any = None
        self._due = 0.0

    def take(self) -> Updates:
        if self._answer is None and time.monotonic() >= self._due:
            self._answer = self._actor.take_updates.remote()
        if self._answer is None or not ray.wait([self._answer], timeout=0)[0]:
            return {}
        answer, self._answer, self._due = self._answer, None, time.monotonic() + 1
        try:
            return dict(ray.get(answer))
        except ray.exceptions.RayError:  # the actor is being restarted
            return {}


def start_store_actor(store: Store) -> Any:
    """Start it on the driver's node. It dies with the driver, which holds the store's lock."""
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    placed = ray.remote(StoreActor).options(
        num_cpus=0, max_restarts=-1, max_task_retries=3, scheduling_strategy=here
    )
    return placed.remote(store.folder.resolve())


def check_store_actor(actor: Any, store: Store) -> None:
    """Ray lends a driver on another machine the head's node, whose disk is not ours."""
    token = store.folder.resolve() / f".{uuid.uuid4().hex}"
    write_atomically(token, b"")
    try:
        if not ray.get(actor.sees.remote(token)):
            raise UserError(
                "This machine is not a node of the Ray cluster. Run sortsweep on the head, or "
                "join with `ray start --address ADDRESS --num-cpus 0` first."
            )
    finally:
        token.unlink()
