"""What the built-in sets of images share: their splits, and their copies in .npz files."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.catalog import Official
from sortsweep.data.draft import Draft, Facts
from sortsweep.data.file_types import data_files
from sortsweep.data.formats.npz import NpzFile
from sortsweep.data.formats.pixels import to_bytes
from sortsweep.data.leaks import fingerprints, warn_of_copies
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS, shuffled
from sortsweep.errors import UserError
from sortsweep.trial import Arrays


class LabelledImages(NamedTuple):
    items: NDArray[Any]  # (count, channels, height, width)
    keys: NDArray[Any]

    def take(self, rows: NDArray[Any]) -> "LabelledImages":
        return LabelledImages(self.items[rows], self.keys[rows])


Pair = tuple[LabelledImages, LabelledImages]  # the official training and test images


def held_out(count: int, size: int) -> NDArray[np.bool_]:
    """Mark `size` of `count` training items for validation, but at most a tenth of a sample."""
    return np.isin(np.arange(count), shuffled(count)[: min(size, count // 10)])


def write_pair(draft: Draft, pair: Pair, official: Official) -> Facts:
    train, test = pair
    valid = held_out(len(train.keys), official.valid)
    splits = {"train": train.take(~valid), "valid": train.take(valid), "test": test}
    return write_splits(draft, splits, official)


def write_splits(draft: Draft, splits: Mapping[str, LabelledImages], official: Official) -> Facts:
    for split, (items, keys) in splits.items():
        draft.add(f"{split}_items", items)
        draft.add(f"{split}_keys", keys)
    counts = {split: len(splits[split].keys) for split in SPLITS}
    return facts_of(counts, splits["train"].items.shape[1:], official)


def facts_of(counts: Mapping[str, int], item_shape: tuple[int, ...], official: Official) -> Facts:
    if not all(counts.values()):
        raise UserError(
            f"Too few {official.noun} to train on: the source needs at least 10 for training "
            f"and 1 for testing, but has {counts['train'] + counts['valid']} and {counts['test']}."
        )
    return {**counts, "item_shape": list(item_shape)}


def blank_images(item_shape: tuple[int, ...], count: int = 256) -> Arrays:
    generator = np.random.default_rng(0)
    parts: Arrays = {
        "items": generator.integers(256, size=(count, *item_shape), dtype=np.uint8),
        "keys": generator.integers(10, size=count),
    }
    return {f"{split}_{part}": array for split in SPLITS for part, array in parts.items()}


def pair_in_npz(source: Source, item_shape: tuple[int, ...], largest_key: int) -> Pair | None:
    """None unless the source is one .npz, or a folder with two."""
    if source.path.is_file():
        file = NpzFile(source.require(source.path.name))
        parts = [(file, "train"), (file, "test")]
    elif source.kind == "local" and source.look_for("train.npz"):
        names = ["train.npz", "test.npz"]
        parts = [(NpzFile(source.require(name)), "") for name in names]
        others = data_files(source.require("."), (".npz",))
        source.leave_out("file", [name for name in others if name not in names])
    else:
        return None
    train, test = (_read(*part, source, item_shape, largest_key) for part in parts)
    source.leave_out("array", sorted({name for file, _ in parts for name in file.unused()}))
    warn_of_copies(source, {"train": fingerprints(train.items), "test": fingerprints(test.items)})
    return train, test


def _read(
    file: NpzFile, split: str, source: Source, item_shape: tuple[int, ...], largest_key: int
) -> LabelledImages:
    name, items = file.items(split)
    keys = file.values(split, len(items))
    if items.ndim > 2:
        [items] = to_bytes(file.path, {name: items}, source)
    if items.shape[1:] != item_shape:
        raise UserError(
            f"{file.path} has items of shape {items.shape[1:]}, "
            f"but {source.name} has {item_shape} (channels first)."
        )
    if ((keys < 0) | (keys > largest_key) | (keys % 1 != 0)).any():
        raise UserError(f"{file.path}: labels must be whole numbers from 0 to {largest_key:,}.")
    return LabelledImages(items, keys.astype(np.int64))
