"""Items and keys in .npz files."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data import duplicates
from sortsweep.data.draft import blocks
from sortsweep.data.formats.pixels import to_bytes
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_SPELLINGS, Labelled
from sortsweep.data.stamps import data_files
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling

MAX_BYTES = 16 * 2**30
ITEMS = ("images", "features", "items", "x")
KEYS = ("values", "labels", "keys", "y")


class Archive:
    """An .npz file. An array is read when it is asked for.

    Attributes:
        names: Those of all its arrays.
        used: The names of the arrays that went into the data set.
    """

    def __init__(self, path: Path, *, allows_nan: bool = False) -> None:
        self.path, self._allows_nan = path, allows_nan
        with self._reading("it"), zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if (size := sum(member.file_size for member in members)) > MAX_BYTES:
            raise UserError(f"{path} unpacks to {size / 2**30:.0f} GiB. The limit is 16 GiB.")
        self.names = [member.filename.removesuffix(".npy") for member in members]
        self.used: list[str] = []

    def read(self, name: str) -> NDArray[Any]:
        with self._reading(name), np.load(self.path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])

    def unused(self) -> list[str]:
        return [name for name in self.names if name not in self.used]

    def has_split(self, split: str) -> bool:
        """Whether it has both items and keys under this split's name."""
        return bool(self._named(ITEMS, split) and self._named(KEYS, split))

    def labelled(self, split: str = "") -> tuple[str, Labelled]:
        """The items' name, the items and the keys; with `split`, those named like x_train."""
        items_name, items = self.numbers(ITEMS, split)
        keys_name, keys = self.numbers(KEYS, split)
        if keys.ndim == 2 and keys.shape[1] == 1:
            keys = keys[:, 0]
        if items.ndim not in (2, 3, 4) or not items.size:
            raise UserError(
                f"{self.path}: {items_name} has the shape {items.shape}, but must be (items, "
                "features), (items, height, width) or (items, height, width, channels)."
            )
        if keys.shape != items.shape[:1]:
            raise UserError(
                f"{self.path}: {keys_name} has the shape {keys.shape}, "
                f"but must hold one number for each of the {len(items):,} items in {items_name}."
            )
        return items_name, Labelled(items, keys)

    def _named(self, words: tuple[str, ...], split: str) -> list[str]:
        word = f"({'|'.join(map(re.escape, words))})"
        if split:
            part = f"({'|'.join(SPLIT_SPELLINGS[split])})"
            word = f"{part}_?{word}|{word}_?{part}"
        return [name for name in self.names if re.fullmatch(word, spelling(name))]

    def one_of(self, words: tuple[str, ...], split: str) -> tuple[str, NDArray[Any]]:
        """The name and the content of the array that one of these words names."""
        found = self._named(words, split)
        if len(found) != 1:
            choices = ", ".join(f"{split}_{word}" if split else word for word in words)
            raise UserError(
                f"{self.path} must have exactly one of the arrays {choices}. "
                f"It has: {', '.join(self.names) or 'none'}."
            )
        self.used.append(found[0])
        return found[0], self.read(found[0])

    def numbers(self, words: tuple[str, ...], split: str) -> tuple[str, NDArray[Any]]:
        def is_bad(some: NDArray[Any]) -> NDArray[np.bool_]:
            return np.asarray(np.isinf(some) if self._allows_nan else ~np.isfinite(some))

        name, array = self.one_of(words, split)
        if array.dtype.kind not in "buif":
            raise UserError(
                f"{self.path}: {name} must hold numbers, but its type is {array.dtype}."
            )
        if array.ndim and any(is_bad(block).any() for block in blocks(array)):
            place = np.unravel_index(is_bad(array).argmax(), array.shape)
            raise UserError(
                f"{self.path}: {name}[{', '.join(map(str, place))}] is {array[place]}, "
                "but every number must be finite."
            )
        return name, array

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
            raise UserError(
                f"{self.path} is damaged, or not an .npz of plain arrays: {what} cannot be read "
                f"({error}). Save arrays of numbers or of text with numpy.savez."
            ) from error


def official_pair(
    source: Source, item_shape: tuple[int, ...], largest_key: int
) -> tuple[Labelled, Labelled] | None:
    """A built-in set's training and test items, if the source is one .npz or a folder with two."""
    if source.path.is_file():
        path = source.require(source.path.name)
        if path.suffix.lower() != ".npz":
            raise UserError(f"The source of {source.name} must be a folder or an .npz, not {path}.")
        archive = Archive(path)
        parts = [(archive, "train"), (archive, "test")]
    elif source.kind == "local" and source.look_for("train.npz"):
        names = ["train.npz", "test.npz"]
        parts = [(Archive(source.require(name)), "") for name in names]
        source.look_for(".")
        others = [name for name in data_files(source.folder) if name.lower().endswith(".npz")]
        source.leave_out("file", [name for name in others if name not in names])
    else:
        return None
    train, test = (_official(*part, source, item_shape, largest_key) for part in parts)
    source.leave_out("array", sorted({name for archive, _ in parts for name in archive.unused()}))
    splits = {"train": train.items, "test": test.items}
    duplicates.warn_of_overlap(source, {s: duplicates.fingerprints(splits[s]) for s in splits})
    return train, test


def _official(
    archive: Archive, split: str, source: Source, item_shape: tuple[int, ...], largest_key: int
) -> Labelled:
    name, (items, keys) = archive.labelled(split)
    if items.ndim > 2:
        [items] = to_bytes(archive.path, {name: items}, source)
    if items.shape[1:] != item_shape:
        raise UserError(
            f"{archive.path} has items of shape {items.shape[1:]}, "
            f"but {source.name} has {item_shape} (channels first)."
        )
    if ((keys < 0) | (keys > largest_key) | (keys % 1 != 0)).any():
        raise UserError(f"{archive.path}: labels must be whole numbers from 0 to {largest_key:,}.")
    return Labelled(items, keys.astype(np.int64))
