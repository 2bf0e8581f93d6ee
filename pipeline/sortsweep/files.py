"""Write a file whole or not at all."""

import os
import uuid
from pathlib import Path

from sortsweep.errors import UserError


def write_atomically(path: Path, content: bytes) -> None:
    """Replace `path`, so that a crash or a full disk leaves the old file as it was."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error
