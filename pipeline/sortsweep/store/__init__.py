"""The folder of records, checkpoints and manifests."""

import glob
import hashlib
import logging
from pathlib import Path

from sortsweep.errors import UserError
from sortsweep.files import is_whole_archive, write_atomically, write_if_changed
from sortsweep.store.manifests import Manifest, read_manifest
from sortsweep.store.records import DamagedFile, Record, read_record

log = logging.getLogger(__name__)
_CAUSE = "Cause: "
RECORD, WEIGHTS = "record.json", "weights.pt"
# macOS leaves a ._ file beside each file that it copies to another kind of disk.
MANIFESTS, SEARCHES = "manifests/*/[!.]*.json", "searches/[!.]*.json"


def manifest_name(profile: str, study: str) -> str:
    return f"manifests/{profile}/{study}.json"


class Store:
    """Anyone may read a store. Whoever writes it holds its lock (`files.locked`)."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._damaged: set[Path] = set()

    def path(self, name: str) -> Path:
        """Where to read the file that has this name in the store."""
        return self.folder / name

    def names(self, pattern: str) -> list[str]:
        return sorted(glob.glob(pattern, root_dir=self.folder))

    def record_path(self, run: str) -> Path:
        return self.path(f"{run}/{RECORD}")

    def weights_path(self, run: str) -> Path:
        return self.path(f"{run}/{WEIGHTS}")

    def checkpoint_path(self, run: str) -> Path:
        return self.folder / run / "checkpoint.pt"

    def failure_path(self, run: str) -> Path:
        return self.folder / "failures" / f"{run}.log"

    def manifest_path(self, profile: str, study: str) -> Path:
        return self.path(manifest_name(profile, study))

    def run_names(self, start: str = "") -> list[str]:
        return [name.partition("/")[0] for name in self.names(f"{glob.escape(start)}*/{RECORD}")]

    def record(self, run: str) -> Record | None:
        """The run's record. A damaged one counts as missing, with a warning."""
        path = self.record_path(run)
        try:
            return read_record(path)
        except FileNotFoundError:
            return None
        except DamagedFile as error:
            self.warn_once(path, f"{error} That run counts as not done.")
            return None

    def find(self, run: str) -> Record:
        """The record of the one run whose name starts with `run`."""
        start = Path(run).name.lower()  # `runs/<run>` will do too
        names = self.run_names(start) if start else []
        if len(names) > 1:
            raise UserError(f'{len(names)} runs start with "{run}". Give more of the name.')
        if not names:
            raise UserError(f'{self.folder} has no run "{run}". `sortsweep runs` lists them.')
        return read_record(self.record_path(names[0]))

    def own_weights(self, record: Record) -> Path | None:
        """The file that holds the very weights that gave this record, if there is one."""
        path = self.folder / record.run / WEIGHTS
        if not path.is_file():
            return None
        if record.weights is None:
            beside = Store(self.folder).record(record.run)
            return path if beside == record and is_whole_archive(path) else None
        return path if hashlib.sha256(path.read_bytes()).hexdigest() == record.weights else None

    def load_state(self, run: str, weights_of: str | None) -> bytes | None:
        """What a trial starts from: its checkpoint, or the weights of another run."""
        path = self.checkpoint_path(run)
        if weights_of and (record := self.record(weights_of)):
            path = self.require_weights(record)
        return path.read_bytes() if path.is_file() else None

    def require_weights(self, record: Record) -> Path:
        if path := self.own_weights(record):
            return path
        path = self.weights_path(record.run)
        fault = "is damaged, or comes from another training" if path.exists() else "is missing"
        raise UserError(
            f"{path} {fault}. `dvc pull` brings a copy that you have pushed. "
            "Or delete its folder, to train the run again."
        )

    def copy_run(self, record: Record, weights: Path | None) -> None:
        """Hold this record, and these weights or none, in place of what is here of the run."""
        held = self.folder / record.run / WEIGHTS
        content = weights.read_bytes() if weights else None
        is_held = content == (held.read_bytes() if held.is_file() else None)
        if is_held and Store(self.folder).record(record.run) == record:
            return
        held.unlink(missing_ok=True)  # first, so that it never lies beside another's record
        self.write_record(record, None)
        if content is not None:
            write_atomically(held, content)

    def write_checkpoint(self, run: str, checkpoint: bytes) -> None:
        write_atomically(self.checkpoint_path(run), checkpoint)

    def write_failure(self, run: str, cause: str, traceback: str | None) -> None:
        text = f"{_CAUSE}{' '.join(cause.split())}\n\n{traceback or ''}"
        write_atomically(self.failure_path(run), text.encode(errors="replace"))

    def failure(self, run: str) -> str | None:
        """Why the last attempt at the run failed, if it did."""
        try:
            text = self.failure_path(run).read_text("utf-8", "replace")
        except FileNotFoundError:
            return None
        lines = text.strip().splitlines() or [""]
        # The first release kept only the traceback, whose last line is the cause.
        return lines[0].removeprefix(_CAUSE) if lines[0].startswith(_CAUSE) else lines[-1]

    def profiles(self) -> list[str]:
        return sorted({name.split("/")[1] for name in self.names(MANIFESTS)})

    def manifest(self, profile: str, study: str) -> Manifest | None:
        path = self.manifest_path(profile, study)
        try:
            return read_manifest(path)
        except FileNotFoundError:
            return None
        except DamagedFile as error:
            self.warn_once(path, f"{error} Run that study again to rewrite it.")
            return None

    def studies(self, profile: str) -> list[str]:
        files = map(Path, self.names(MANIFESTS))
        return sorted(file.stem for file in files if file.parent.name == profile)

    def manifests(self, profile: str) -> list[Manifest]:
        return list(filter(None, (self.manifest(profile, name) for name in self.studies(profile))))

    def write_record(self, record: Record, weights: bytes | None) -> None:
        content = record.to_json()
        # The record goes last: once it exists, the run is whole.
        if weights is not None:
            write_atomically(self.folder / record.run / WEIGHTS, weights)
        write_atomically(self.folder / record.run / RECORD, content)
        if record.outcome != "stopped":
            self.checkpoint_path(record.run).unlink(missing_ok=True)

    def write_manifest(self, manifest: Manifest) -> None:
        path = self.folder / manifest_name(manifest.profile, manifest.study)
        write_if_changed(path, manifest.to_json())

    def warn_once(self, path: Path, message: str) -> None:
        if path not in self._damaged:
            self._damaged.add(path)
            log.warning(message)
