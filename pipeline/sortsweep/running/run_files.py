"""The files of the store that a trial reads and writes."""

from sortsweep.files import write_atomically
from sortsweep.store import Store
from sortsweep.store.records import Record


class RunFiles:
    def __init__(self, store: Store) -> None:
        self._store = store

    def load(self, run: str, weights_of: str | None) -> bytes | None:
        store = self._store
        path = store.weights_path(weights_of) if weights_of else store.checkpoint_path(run)
        return path.read_bytes() if path.is_file() else None

    def save(self, run: str, checkpoint: bytes) -> None:
        write_atomically(self._store.checkpoint_path(run), checkpoint)

    def finish(self, record: Record, weights: bytes | None) -> None:
        self._store.write_record(record, weights)
