"""Items and keys in .npz files."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.source import Source
from sortsweep.data.splits import Labelled
from sortsweep.errors import UserError

Archive = dict[str, NDArray[Any]]

MAX_BYTES = 16 * 2**30
_ITEMS = ("images", "features", "items", "x")
_KEYS = ("values", "labels", "keys", "y")


def read_archive(path: Path) -> Archive:
    """Every array of the file, by its name in lower case."""
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MAX_BYTES:
            raise UserError(f"{path} unpacks to {size / 2**30:.0f} GiB. The limit is 16 GiB.")
        with np.load(path, allow_pickle=False) as arrays:
            return {name.lower(): np.asarray(arrays[name]) for name in arrays}
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, MemoryError) as error:
        raise UserError(f"{path} is damaged, or not an .npz of plain arrays: {error}") from error


def labelled(path: Path, archive: Archive, split: str = "") -> Labelled:
    """The archive's items and keys; with `split`, those named like train_images or x_train."""
    items_name, items = _one_of(path, archive, _ITEMS, split)
    keys_name, keys = _one_of(path, archive, _KEYS, split)
    if keys.ndim == 2 and keys.shape[1] == 1:
        keys = keys[:, 0]
    if items.ndim not in (2, 3, 4) or not items.size:
        raise UserError(
            f"{path}: {items_name} has the shape {items.shape}, but must be (items, features), "
            "(items, height, width) or (items, height, width, channels)."
        )
    if keys.shape != items.shape[:1]:
        raise UserError(
            f"{path}: {keys_name} has the shape {keys.shape}, "
            f"but must hold one number for each of the {len(items):,} {items_name}."
        )
    return Labelled(items if items.ndim == 2 else _images(path, items_name, items), keys)


def has_split(archive: Archive, split: str) -> bool:
    return any(name in archive for name in _spellings(_ITEMS, split))


def official_pair(
    source: Source, item_shape: tuple[int, ...], largest_key: int
) -> tuple[Labelled, Labelled] | None:
    """A built-in set's training and test items, if the source is one .npz or a folder with two."""
    if source.path.is_file():
        path = source.require(source.path.name)
        if path.suffix.lower() != ".npz":
            raise UserError(f"The source of {source.name} must be a folder or an .npz, not {path}.")
        archive = read_archive(path)
        parts = [(path, labelled(path, archive, split)) for split in ("train", "test")]
    elif source.kind == "local" and source.look_for("train.npz"):
        paths = [source.require(name) for name in ("train.npz", "test.npz")]
        parts = [(path, labelled(path, read_archive(path))) for path in paths]
    else:
        return None
    for path, (items, keys) in parts:
        if items.shape[1:] != item_shape:
            raise UserError(
                f"{path} has items of shape {items.shape[1:]}, but {source.name} has {item_shape} "
                "(channels first)."
            )
        if ((keys < 0) | (keys > largest_key) | (keys % 1 != 0)).any():
            raise UserError(f"{path}: labels must be whole numbers from 0 to {largest_key:,}.")
    train, test = (Labelled(items, keys.astype(np.int64)) for _, (items, keys) in parts)
    return train, test


def _spellings(names: tuple[str, ...], split: str) -> list[str]:
    if not split:
        return list(names)
    splits = ("valid", "val") if split == "valid" else (split,)
    return [both for name in names for s in splits for both in (f"{s}_{name}", f"{name}_{s}")]


def _one_of(
    path: Path, archive: Archive, names: tuple[str, ...], split: str
) -> tuple[str, NDArray[Any]]:
    wanted = _spellings(names, split)
    found = [name for name in wanted if name in archive]
    if len(found) != 1:
        choices = ", ".join(f"{split}_{name}" if split else name for name in names)
        raise UserError(
            f"{path} must have exactly one of the arrays {choices}. "
            f"It has: {', '.join(archive) or 'none'}."
        )
    name, array = found[0], archive[found[0]]
    if array.dtype.kind not in "buif":
        raise UserError(f"{path}: {name} must hold numbers, but its type is {array.dtype}.")
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        place = np.unravel_index(finite.argmin(), array.shape)
        raise UserError(f"{path}: {name}[{', '.join(map(str, place))}] is {array[place]}.")
    return name, array


def _images(path: Path, name: str, images: NDArray[Any]) -> NDArray[np.uint8]:
    if images.ndim == 3:
        images = images[:, None]
    elif images.shape[3] in (1, 3):
        images = images.transpose(0, 3, 1, 2)
    elif images.shape[1] not in (1, 3):
        raise UserError(f"{path}: {name} has the shape {images.shape}, with no 1 or 3 channels.")
    if images.dtype == np.uint8:
        return images
    low, high = images.min(), images.max()
    if low >= 0 and high <= 1:
        return np.asarray(np.rint(images * np.float32(255)), np.uint8)
    if low >= 0 and high <= 255:
        return np.asarray(np.rint(images), np.uint8)
    raise UserError(
        f"{path}: the pixels of {name} run from {low} to {high}, "
        "but must lie within 0 to 1 or 0 to 255."
    )
