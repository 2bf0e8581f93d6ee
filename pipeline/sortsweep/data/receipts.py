"""A receipt says which arrays were made from which files, and how those files were read."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from sortsweep.data.prepared import Prepared
from sortsweep.data.source import Source
from sortsweep.data.stamps import content, size_and_time, stamp
from sortsweep.errors import UserError
from sortsweep.files import write_atomically


def write(path: Path, source: Source, folder: Path, digest: str, facts: dict[str, Any]) -> None:
    contents = {name: content(source.folder / name) for name in source.watched}
    for name, before in source.watched.items():
        file = source.folder / name
        if stamp(file) != before and not file.is_dir():
            raise UserError(f"{file} changed while it was being read. Run the command again.")
    receipt = {
        "folder": folder.name,
        "digest": digest,
        "facts": facts,
        "notes": source.notes,
        "warnings": source.warnings,
        "arrays": {file.name: size_and_time(file) for file in sorted(folder.iterdir())},
        "source": source.watched,
        "contents": contents,
    }
    write_atomically(path, json.dumps(receipt).encode())


def read(path: Path, source: Source) -> Prepared | None:
    """The data set that the receipt names, unless a file on either side has changed."""
    try:
        receipt = json.loads(path.read_bytes())
        folder = path.parent / receipt["folder"]
        if any(size_and_time(folder / name) != then for name, then in receipt["arrays"].items()):
            return None
        stamps = {name: stamp(os.path.join(source.folder, name)) for name in receipt["source"]}
        touched = [name for name, now in stamps.items() if now != receipt["source"][name]]
        # A receipt of version 0.1.0 has no contents, so its source is read again.
        if any(content(source.folder / name) != receipt["contents"][name] for name in touched):
            return None
        if touched:  # only copied or moved: spare the next command the comparison
            with suppress(UserError):
                write_atomically(path, json.dumps(receipt | {"source": stamps}).encode())
        return Prepared(
            source.name,
            receipt["digest"],
            receipt["facts"],
            folder,
            tuple(name.removesuffix(".npy") for name in receipt["arrays"]),
            notes=tuple(receipt.get("notes", ())),
            warnings=tuple(receipt.get("warnings", ())),
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None  # no receipt, or a damaged one
