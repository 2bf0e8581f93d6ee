"""A prepared data set: a folder of .npy files."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sortsweep.errors import UserError
from sortsweep.trial import Arrays


@dataclass(frozen=True)
class Prepared:
    """A data set that is ready to train on.

    Attributes:
        digest: The SHA-256 of its arrays, whatever files they came from.
        facts: JSON that describes it, such as the size of each split.
        array_names: Each is a file NAME.npy in `folder`.
    """

    name: str
    digest: str
    facts: dict[str, Any]
    folder: Path
    array_names: tuple[str, ...]

    def arrays(self) -> Arrays:
        """The arrays, read-only and memory-mapped."""
        import numpy as np

        try:
            return {
                name: np.asarray(np.load(self.folder / f"{name}.npy", mmap_mode="r"))
                for name in self.array_names
            }
        except (OSError, ValueError, EOFError) as error:
            raise UserError(
                f"{self.folder} changed while this command ran ({error}). Run it again."
            ) from error
