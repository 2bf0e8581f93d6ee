"""How far each run that is training now has come.

A sweep writes `<store>/running/<sweep>/<run>.json`, and holds `<sweep>.lock` beside that folder.
The system releases the lock when the sweep dies, which tells readers to ignore its files.
"""

import fcntl
import json
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from sortsweep.settings.values import Settings
from sortsweep.store import Store


@dataclass(frozen=True)
class RunProgress:
    """A run in training. A figure is None until its trial has reported it.

    Attributes:
        steps: The step at which the trial will end, or pause for successive halving.
        loss: The mean training loss since the last evaluation.
        best_score: The best value so far of the validation score that selects a checkpoint.
        seconds_left: As estimated at `updated_at`.
        curve: The evaluations so far, as in a record.
        started_at, updated_at: Seconds since the epoch, as `time.time()` gives them.
    """

    run: str
    study: str
    label: str
    kind: str
    settings: Settings
    started_at: float
    updated_at: float
    step: int | None = None
    steps: int | None = None
    loss: float | None = None
    best_score: float | None = None
    seconds_left: float | None = None
    curve: list[dict[str, float]] = field(default_factory=list)


def running_now(store: Store) -> list[RunProgress]:
    """The runs that a living sweep is training, oldest first."""
    found = []
    for folder in filter(_is_alive, _sweep_folders(store)):
        # A run, or the whole sweep, may end while it is being read.
        with suppress(OSError):
            for path in folder.glob("*.json"):
                with suppress(OSError, ValueError, TypeError):
                    found.append(RunProgress(**json.loads(path.read_bytes())))
    return sorted(found, key=lambda each: (each.started_at, each.run))


class ProgressWriter:
    """It never raises for the disk's sake: a sweep goes on without its progress files."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def write(self, progress: RunProgress) -> None:
        # Not `write_atomically`: these files need not survive a crash, so they skip its fsync.
        draft = self._folder / f"{progress.run}.partial"
        with suppress(OSError):
            draft.write_text(json.dumps(vars(progress)))
            draft.replace(draft.with_suffix(".json"))

    def remove(self, run: str) -> None:
        with suppress(OSError):
            (self._folder / f"{run}.json").unlink()


@contextmanager
def progress_writer(store: Store) -> Iterator[ProgressWriter]:
    """A sweep's writer. What killed sweeps have left behind is deleted first."""
    for left in _sweep_folders(store):
        if not _is_alive(left):
            _delete(left)
    folder = store.folder / "running" / uuid.uuid4().hex
    with ExitStack() as stack:
        with suppress(OSError):
            folder.parent.mkdir(parents=True, exist_ok=True)
            fcntl.flock(stack.enter_context(folder.with_suffix(".lock").open("wb")), fcntl.LOCK_EX)
            folder.mkdir()  # only now, or another sweep could take it for a dead one's
        stack.callback(_delete, folder)
        yield ProgressWriter(folder)


def _sweep_folders(store: Store) -> list[Path]:
    return list(store.folder.glob("running/*/"))


def _is_alive(folder: Path) -> bool:
    try:
        with folder.with_suffix(".lock").open("rb") as lock:
            # Shared, which `filelock` does not offer: two readers must not see each other.
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _delete(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with suppress(OSError):
        folder.with_suffix(".lock").unlink()
