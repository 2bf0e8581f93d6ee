"""A prepared data set: a folder of .npy files."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from sortsweep.data.stamps import file_digest
from sortsweep.errors import UserError
from sortsweep.trial import Arrays


@dataclass(frozen=True)
class Prepared:
    """A data set that is ready to train on.

    Attributes:
        digest: The SHA-256 of its arrays, whatever files they came from.
        facts: JSON that describes it, such as the size of each split.
        array_names: Each is a file NAME.npy in `folder`.
        attachment: A file that a trial needs too, such as a backbone's weights. Its bytes are
            the array "attachment", so they reach a worker the way that the data does.
        notes: Sentences that say how its source was understood.
        warnings: Sentences about what was left out of it, or may not be what the user meant.
    """

    name: str
    digest: str
    facts: dict[str, Any]
    folder: Path
    array_names: tuple[str, ...]
    attachment: Path | None = None
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def with_attachment(self, path: Path) -> "Prepared":
        digest = hashlib.sha256(f"{self.digest} {file_digest(path)}".encode()).hexdigest()
        return replace(self, digest=digest, attachment=path)

    def arrays(self) -> Arrays:
        """The arrays, read-only and memory-mapped."""
        import numpy as np

        try:
            arrays = {
                name: np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))
                for name in self.array_names
            }
            if self.attachment is not None:
                arrays["attachment"] = np.frombuffer(self.attachment.read_bytes(), np.uint8)
        except (OSError, ValueError, EOFError) as error:
            raise UserError(
                f"The files of {self.name} changed while this command ran ({error}). Run it again."
            ) from error
        return arrays
