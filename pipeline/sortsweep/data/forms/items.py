"""The form "items": three disjoint splits of images or feature vectors, with a key for each."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft, Facts
from sortsweep.data.file_types import ITEM_SUFFIXES, data_files
from sortsweep.data.formats import npz
from sortsweep.data.formats.contents import UnsplitItems
from sortsweep.data.formats.pixels import warn_of_low_contrast
from sortsweep.data.leaks import fingerprints, warn_of_copies, warn_of_telling_features
from sortsweep.data.scaling import mean_and_deviation, standardise
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_WORDS, SPLITS, TIES, assign, tied_count
from sortsweep.errors import UserError

Rows = NDArray[np.intp]
Reader = Callable[[Rows], Iterable[NDArray[Any]]]


def load(source: Source, draft: Draft) -> Facts:
    path = _only_file(source)
    if path.suffix.lower() == ".npz":
        items = npz.read_items(path, source)
    else:
        from sortsweep.data.formats import image_files  # Arrow is slow to load

        items = image_files.read_items(path, source)
    keys = _as_keys(items.values, source)
    splits = assign(items.splits, items.order, "item", 2, source)[items.order]
    rows = {split: items.order[splits == code] for code, split in enumerate(SPLITS)}
    for split in SPLITS:
        _check_order(path, split, keys[rows[split]], len(keys))
        draft.add(f"{split}_keys", keys[rows[split]])

    are_images = len(items.shape) == 3
    read = items.read if are_images else _standardised(items, rows["train"], source, draft)
    prints, brightest, darkest = {}, [], 255
    for split in SPLITS:
        shape, first = (len(rows[split]), *items.shape), 0
        written = draft.rows(f"{split}_items", shape, np.uint8 if are_images else np.float32)
        prints[split] = np.empty(shape[0], np.uint64)
        for block in read(rows[split]):
            written.write(first, block)
            prints[split][first : first + len(block)] = fingerprints(block)
            first += len(block)
            if are_images:
                brightest.append(block.max(axis=(1, 2, 3)))
                darkest = min(darkest, int(block.min()))
    if are_images:
        warn_of_low_contrast(source, darkest, np.concatenate(brightest))
    else:
        warn_of_telling_features(source, items.read, keys, list(map(str, range(*items.shape))))
    warn_of_copies(source, prints)

    facts: Facts = {split: len(rows[split]) for split in SPLITS} | {"item_shape": [*items.shape]}
    if any(tied_count(keys[rows[split]]) for split in SPLITS):
        draft.add(TIES, np.ones(1, bool))
        facts[TIES] = True
    return facts | ({"pixel_max": items.white} if items.white else {})


def _only_file(source: Source) -> Path:
    if source.path.is_file():
        names = [source.path.name] if source.path.suffix.lower() in ITEM_SUFFIXES else []
    else:
        names = data_files(source.require("."), ITEM_SUFFIXES)  # watched for a second table
    if not names:
        raise UserError(
            f"{source.path}: the source of {source.name} must be an .npz, a .csv or .tsv file "
            "with the columns path and value, or a folder with one of them."
        )
    if len(names) > 1:
        raise UserError(
            f"{source.path} has {', '.join(names[:5])}. "
            "Name one of them as the source in params.yaml."
        )
    return source.require(names[0])


def _as_keys(values: NDArray[Any], source: Source) -> NDArray[Any]:
    """Floats, unless rounding would make different values equal."""
    floats = values.astype(np.float64)
    if values.dtype == np.float64 or values.dtype.itemsize < 8:
        return floats
    distinct, places = np.unique(values, return_inverse=True)
    if len(distinct) == len(np.unique(floats)):
        return floats
    if all(abs(int(value)) < 2**63 and value == int(value) for value in distinct.tolist()):
        return values.astype(np.int64)
    source.warn(
        f"The values, from {distinct[0]} to {distinct[-1]}, have more digits than a 64-bit number "
        "holds. Each is replaced by its place in their order, counted from 0."
    )
    return places.astype(np.int64)


def _check_order(path: Path, split: str, keys: NDArray[Any], total: int) -> None:
    if len(keys) < 2:
        raise UserError(
            f"{path} has too few items: each split needs two, "
            f"but the {SPLIT_WORDS[split]} split gets {len(keys)} of the {total}."
        )
    if keys.min() == keys.max():
        raise UserError(
            f"{path}: every value of the {SPLIT_WORDS[split]} split is {keys[0]:g}, "
            "so there is no order to learn or to score."
        )


def _standardised(items: UnsplitItems, training: Rows, source: Source, draft: Draft) -> Reader:
    mean, std = mean_and_deviation(lambda: items.read(training), source)
    draft.add("feature_mean", mean)
    draft.add("feature_std", std)

    def read(rows: Rows) -> Iterator[NDArray[Any]]:
        for block in items.read(rows):
            with np.errstate(all="ignore"):
                scaled = standardise(block, mean, std).astype(np.float32)
            for index in np.flatnonzero(~(np.isfinite(scaled).all(axis=0) & np.isfinite(std)))[:1]:
                raise UserError(
                    f"{source.path}: feature {index} is too large or too small to standardise: it "
                    f"runs from {block[:, index].min():g} to {block[:, index].max():g}. Scale it."
                )
            yield scaled

    return read
