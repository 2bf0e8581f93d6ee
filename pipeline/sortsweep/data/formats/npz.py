"""Items, or ranking data, in an .npz file."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import blocks
from sortsweep.data.file_types import GROUP_ARRAYS
from sortsweep.data.formats.contents import MAX_FEATURES, FeatureRows, UnsplitItems
from sortsweep.data.formats.pictures import chosen_shape, reshaped
from sortsweep.data.formats.pixels import to_bytes
from sortsweep.data.source import Source
from sortsweep.data.splits import (
    SPLIT_SPELLINGS,
    SPLITS,
    Codes,
    given_splits,
    shuffled,
    split_column,
)
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling

MAX_BYTES = 16 * 2**30
_ITEMS = ("images", "features", "items", "x")
_VALUES = ("values", "labels", "keys", "y")


class _Part(NamedTuple):
    """The arrays that have one split's word in their names, or none."""

    word: str
    name: str  # that of the items
    items: NDArray[Any]
    values: NDArray[Any]
    splits: Codes


class NpzFile:
    """An array is found by a word such as "x" and a split, and read when it is asked for."""

    def __init__(self, path: Path, *, allows_nan: bool = False) -> None:
        self.path, self._allows_nan = path, allows_nan
        with self._reading("it"), zipfile.ZipFile(path) as archive:
            members = archive.infolist()
        if (size := sum(member.file_size for member in members)) > MAX_BYTES:
            raise UserError(f"{path} unpacks to {size / 2**30:.0f} GiB. The limit is 16 GiB.")
        self._names = [member.filename.removesuffix(".npy") for member in members]
        self._used: list[str] = []

    def parts(self, source: Source) -> Iterator[_Part]:
        named = [s for s in SPLITS if self._named(_ITEMS, s) and self._named(_VALUES, s)]
        if "train" not in named:  # then the arrays with no split in their name are for training
            is_plain = not named or (self._named(_ITEMS, "") and self._named(_VALUES, ""))
            named.insert(0, "" if is_plain else "train")
        for word in named:
            name, items = self.items(word)
            values = self.values(word, len(items))
            splits = np.full(len(items), SPLITS.index(word or "train"), np.int8)
            if not word and (column := split_column(self, self.unused(), source)):
                self._used.append(column)
                splits = self._one_each(column, given_splits(self, column), len(items))
            yield _Part(word, name, items, values, splits)

    def items(self, split: str) -> tuple[str, NDArray[Any]]:
        name, items = self._numbers(_ITEMS, split)
        if items.ndim not in (2, 3, 4) or not items.size:
            raise UserError(
                f"{self.path}: {name} has the shape {items.shape}, but must be (items, "
                "features), (items, height, width) or (items, height, width, channels)."
            )
        return name, items

    def values(self, split: str, count: int) -> NDArray[Any]:
        return self._one_each(*self._numbers(_VALUES, split), count)

    def groups(self, split: str, count: int, source: Source) -> NDArray[Any]:
        chosen = source.option("group_column")
        name = self._one_of((spelling(chosen),) if chosen else GROUP_ARRAYS, split)
        ids = self._one_each(name, self._read(name), count)
        if ids.dtype.kind == "f" and np.isnan(ids).any():
            raise self.mistake(int(np.isnan(ids).argmax()), name, "must name a list, but is NaN.")
        return ids

    def texts(self, column: str) -> list[str]:
        return list(self._read(column).astype(str).ravel().tolist())

    def mistake(self, row: int, column: str, cause: str) -> UserError:
        return UserError(f"{self.path}, {column}[{row}]: {cause}")

    def unused(self) -> list[str]:
        return [name for name in self._names if name not in self._used]

    def name_what_is_used(self, source: Source) -> None:
        source.note(f"These arrays of {self.path.name} are used: {', '.join(self._used)}.")
        source.leave_out("array", self.unused())

    def _named(self, words: tuple[str, ...], split: str) -> list[str]:
        word = f"({'|'.join(map(re.escape, words))})"
        if split:
            part = f"({'|'.join(SPLIT_SPELLINGS[split])})"
            word = f"{part}_?{word}|{word}_?{part}"
        return [name for name in self._names if re.fullmatch(word, spelling(name))]

    def _one_of(self, words: tuple[str, ...], split: str) -> str:
        found = self._named(words, split)
        if len(found) != 1:
            choices = ", ".join(f"{split}_{word}" if split else word for word in words)
            raise UserError(
                f"{self.path} must have exactly one of the arrays {choices}. "
                f"It has: {', '.join(self._names) or 'none'}."
            )
        self._used.append(found[0])
        return found[0]

    def _one_each(self, name: str, array: NDArray[Any], count: int) -> NDArray[Any]:
        if array.shape not in ((count,), (count, 1)):
            raise UserError(
                f"{self.path}: {name} has the shape {array.shape}, "
                f"but must hold one entry for each of the {count:,} items."
            )
        return array.ravel()

    def _numbers(self, words: tuple[str, ...], split: str) -> tuple[str, NDArray[Any]]:
        def is_bad(some: NDArray[Any]) -> NDArray[np.bool_]:
            return np.asarray(np.isinf(some) if self._allows_nan else ~np.isfinite(some))

        array = self._read(name := self._one_of(words, split))
        if array.dtype.kind not in "buif":
            raise UserError(f"{self.path}: {name} must hold numbers, and not {array.dtype}.")
        if array.ndim and any(is_bad(block).any() for block in blocks(array)):
            place = np.unravel_index(is_bad(array).argmax(), array.shape)
            raise UserError(
                f"{self.path}: {name}[{', '.join(map(str, place))}] is {array[place]}, "
                "but every number must be finite."
            )
        return name, array

    def _read(self, name: str) -> NDArray[Any]:
        with self._reading(name), np.load(self.path, allow_pickle=False) as arrays:
            return np.asarray(arrays[name])

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
            raise UserError(
                f"{self.path} is damaged, or not an .npz of plain arrays: {what} cannot be read "
                f"({error}). Save arrays of numbers or of text with numpy.savez."
            ) from error


def read_items(path: Path, source: Source) -> UnsplitItems:
    file = NpzFile(path)
    _, names, arrays, values, splits = zip(*file.parts(source), strict=True)
    file.name_what_is_used(source)
    are_images = arrays[0].ndim > 2
    if ("features" if are_images else "images") in spelling(names[0]):
        source.warn(
            f"{names[0]} has the shape {arrays[0].shape}, so it is read as "
            f"{'images' if are_images else 'feature vectors'}, whatever its name."
        )
    if all(array.ndim > 2 for array in arrays):
        arrays = to_bytes(path, dict(zip(names, arrays, strict=True)), source)
    shapes = {name: array.shape[1:] for name, array in zip(names, arrays, strict=True)}
    if len(set(shapes.values())) > 1:
        raise UserError(f"{path}: the items of the splits differ in shape: {shapes}.")
    stored = shapes[names[0]]
    shape = chosen_shape(stored, source) if are_images else stored

    def read(rows: NDArray[np.intp]) -> Iterator[NDArray[Any]]:
        for some in blocks(rows, arrays[0][0].size):
            # From the arrays laid end to end. Joining them first would double the memory.
            block = np.empty((len(some), *stored), np.result_type(*arrays))
            for array in arrays:
                here = (some >= 0) & (some < len(array))
                block[here], some = array[some[here]], some - len(array)
            yield from [block] if shape == stored else (reshaped(x, shape)[None] for x in block)

    # NumPy would join signed and unsigned 64-bit integers as floats, and round them.
    joined = np.concatenate(values, dtype=object if len({v.dtype for v in values}) > 1 else None)
    return UnsplitItems(joined, np.concatenate(splits), shuffled(len(joined)), shape, read)


def read_rows(path: Path, source: Source, labelled: bool) -> Iterator[FeatureRows]:
    file = NpzFile(path, allows_nan=True)
    parts = file.parts(source) if labelled else [("", *file.items(""), None, None)]
    for word, name, features, values, splits in parts:
        if features.ndim != 2 or features.shape[1] > MAX_FEATURES:
            raise UserError(
                f"{path}: {name} has the shape {features.shape}, but must be (rows, features), "
                f"with at most {MAX_FEATURES:,} features."
            )
        ids = file.groups(word, len(features), source)
        names = [str(index + 1) for index in range(features.shape[1])]
        for rows in blocks(np.arange(len(features)), len(names)):
            yield FeatureRows(
                names,
                features[rows],
                ids[rows].astype(str).tolist(),
                None if values is None else values[rows].astype(np.float64),
                None if splits is None else splits[rows],
                part=SPLITS.index(word) if word else None,
            )
    file.name_what_is_used(source)
