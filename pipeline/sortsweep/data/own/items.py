"""A user's own items: which reader their source needs."""

from pathlib import Path

from sortsweep.data.draft import Draft
from sortsweep.data.own import arrays, images
from sortsweep.data.source import Source
from sortsweep.data.splits import Facts
from sortsweep.errors import UserError

_READERS = {
    ".csv": images.load,
    ".tsv": images.load,
    ".npz": arrays.load,
}


def load(source: Source, draft: Draft) -> Facts:
    path = source.require((source.path if source.path.is_file() else _only_file(source.path)).name)
    if path.suffix.lower() not in _READERS:
        raise UserError(
            f"{path}: the source of {source.name} must be a folder, .csv, .tsv or .npz."
        )
    return _READERS[path.suffix.lower()](path, source, draft)


def _only_file(folder: Path) -> Path:
    found = sorted(
        path
        for path in folder.iterdir()
        if path.suffix.lower() in _READERS and not path.name.startswith((".", "~$"))
    )
    if not found:
        raise UserError(f"{folder} needs a .csv file with the columns path and value, or an .npz.")
    if len(found) > 1:
        names = ", ".join(path.name for path in found[:5])
        raise UserError(f"{folder} has {names}. Name one of them as the source in params.yaml.")
    return found[0]
