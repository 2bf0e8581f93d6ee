"""A user's images or feature vectors in an .npz file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft, blocks
from sortsweep.data.formats.npz import Archive
from sortsweep.data.formats.pictures import chosen_shape, reshaped
from sortsweep.data.formats.pixels import to_bytes
from sortsweep.data.own import features
from sortsweep.data.own.keys import as_keys
from sortsweep.data.own.splits import assign, find_splits, write
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS, Facts, shuffled
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling


def load(path: Path, source: Source, draft: Draft) -> Facts:
    parts, values, given = _read(Archive(path), source)
    first, arrays = next(iter(parts)), list(parts.values())
    if arrays[0].ndim > 2:
        arrays = to_bytes(path, parts, source)
    shapes = {name: array.shape[1:] for name, array in zip(parts, arrays, strict=True)}
    if len(set(shapes.values())) > 1:
        raise UserError(f"{path}: the items of the splits differ in shape: {shapes}.")
    are_images = len(shapes[first]) > 1
    if ("features" if are_images else "images") in spelling(first):
        source.warn(
            f"{first} has the shape {parts[first].shape}, so it is read as "
            f"{'images' if are_images else 'feature vectors'}, whatever its name."
        )
    keys = as_keys(values, source)
    rows = assign(path, given, keys, shuffled(len(keys)), source)

    def read(split: str) -> Iterator[NDArray[Any]]:
        return (_gathered(arrays, some) for some in blocks(rows[split], arrays[0][0].size))

    if not are_images:
        standardised = features.standardise(path, read, source, draft)
        return write(source, draft, keys, rows, shapes[first], standardised)
    shape = chosen_shape(shapes[first], source)

    def resized(split: str) -> Iterator[NDArray[Any]]:
        return (reshaped(pixels, shape)[None] for block in read(split) for pixels in block)

    return write(source, draft, keys, rows, shape, read if shape == shapes[first] else resized)


def _read(
    archive: Archive, source: Source
) -> tuple[dict[str, NDArray[Any]], NDArray[Any], NDArray[np.int8]]:
    """The arrays of items by their names, then the values and the splits of all their rows."""
    parts, values, given = {}, [], []
    for code, prefix in enumerate(split_prefixes(archive)):
        if prefix is None:
            continue
        name, (parts[name], keys) = archive.labelled(prefix)
        named = given_splits(archive, len(keys), source) if not prefix else None
        values.append(keys)
        given.append(np.full(len(keys), code, np.int8) if named is None else named)
    if len({items.ndim == 2 for items in parts.values()}) > 1:
        raise UserError(f"{archive.path}: some of {', '.join(parts)} are images and some are not.")
    source.note(f"These arrays of {archive.path.name} are used: {', '.join(archive.used)}.")
    source.leave_out("array", archive.unused())
    # NumPy would join signed and unsigned 64-bit integers as floats, and round them.
    exact = object if len({keys.dtype for keys in values}) > 1 else None
    return parts, np.concatenate(values, dtype=exact), np.concatenate(given)


def split_prefixes(archive: Archive) -> list[str | None]:
    """For each split, the word in the names of its arrays, or None if it has no arrays."""
    # Arrays with no split in their name are the training split, unless others have that name.
    prefixes = [split if archive.has_split(split) else None for split in SPLITS]
    prefixes[0] = prefixes[0] or ("" if archive.has_split("") or not any(prefixes) else "train")
    return prefixes


def given_splits(archive: Archive, count: int, source: Source) -> NDArray[np.int8] | None:
    def words(name: str) -> NDArray[np.str_]:
        return archive.read(name).astype(str).ravel()

    def mistake(row: int, name: str, cause: str) -> UserError:
        return UserError(f"{archive.path}, {name}[{row}]: {cause}")

    found = find_splits(archive.path, archive.unused(), words, mistake, source)
    if found is None:
        return None
    name, given = found
    if len(given) != count:
        raise UserError(f"{archive.path}: {name} has {len(given):,} entries for {count:,} items.")
    archive.used.append(name)
    return given


def _gathered(arrays: list[NDArray[Any]], rows: NDArray[np.intp]) -> NDArray[Any]:
    """These rows of the arrays laid end to end. Joining them first would double the memory."""
    items = np.empty((len(rows), *arrays[0].shape[1:]), np.result_type(*arrays))
    for array in arrays:
        here = (rows >= 0) & (rows < len(array))
        items[here] = array[rows[here]]
        rows = rows - len(array)
    return items
