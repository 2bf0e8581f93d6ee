"""A receipt says which arrays were made from which files, and how those files were read."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from sortsweep.data.file_types import data_files, parquet_parts
from sortsweep.data.prepared import Prepared
from sortsweep.data.source import Source
from sortsweep.data.stamps import Stamp, file_digest, stamp
from sortsweep.errors import UserError
from sortsweep.files import write_atomically


def write(path: Path, source: Source, folder: Path, digest: str, facts: dict[str, Any]) -> None:
    contents = {name: _content(source.folder / name) for name in source.watched}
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
        "arrays": {file.name: _size_and_time(file) for file in sorted(folder.iterdir())},
        "source": source.watched,
        "contents": contents,
    }
    write_atomically(path, json.dumps(receipt).encode())


def read(path: Path, source: Source, *, with_arrays: bool) -> Prepared | None:
    """The data set that the receipt names, unless its source has changed, or else its arrays."""
    try:
        receipt = json.loads(path.read_bytes())
        folder = path.parent / receipt["folder"]
        arrays = receipt["arrays"] if with_arrays else {}
        if any(_size_and_time(folder / name) != then for name, then in arrays.items()):
            return None
        stamps = {name: stamp(os.path.join(source.folder, name)) for name in receipt["source"]}
        touched = [name for name, now in stamps.items() if now != receipt["source"][name]]
        # A receipt of the first release has no contents, so its source is read again.
        if any(_content(source.folder / name) != receipt["contents"][name] for name in touched):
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


def _size_and_time(path: Path) -> Stamp:
    """The part of a stamp that a copy keeps. It will do for files that only we write."""
    found = stamp(path)
    return found and found[:2]


def _content(path: Path) -> str | None:
    """What settles whether a file or a folder with a new stamp is still the same."""
    if path.is_dir():
        return "/".join(parquet_parts(path) or data_files(path))
    return file_digest(path) if path.is_file() else None
