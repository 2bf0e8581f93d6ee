"""Ranking data in an .npz file: features, values and qid."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import blocks
from sortsweep.data.formats.npz import ITEMS, KEYS, Archive
from sortsweep.data.lists.block import MAX_FEATURES, Block
from sortsweep.data.lists.files import GROUP_ARRAYS
from sortsweep.data.own.arrays import given_splits, split_prefixes
from sortsweep.data.source import Source
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling


def read(path: Path, source: Source, labelled: bool) -> Iterator[Block]:
    archive = Archive(path, allows_nan=True)
    chosen = source.option("group_column")
    words = (spelling(chosen),) if chosen else GROUP_ARRAYS
    for code, prefix in enumerate(split_prefixes(archive) if labelled else [""]):
        if prefix is None:
            continue
        name, features = archive.numbers(ITEMS, prefix)
        if features.ndim != 2 or not features.size or features.shape[1] > MAX_FEATURES:
            raise UserError(
                f"{path}: {name} has the shape {features.shape}, but must be (rows, features), "
                f"with at most {MAX_FEATURES:,} features."
            )
        count, names = len(features), [str(index + 1) for index in range(features.shape[1])]
        ids = _column(path, *archive.one_of(words, prefix), count)
        if ids.dtype.kind == "f" and np.isnan(ids).any():
            raise UserError(f"{path}: the list of row {np.isnan(ids).argmax()} is NaN.")
        values = splits = None
        if labelled:
            values = _column(path, *archive.numbers(KEYS, prefix), count).astype(np.float64)
            splits = None if prefix else given_splits(archive, count, source)
            splits = np.full(count, code, np.int8) if splits is None else splits
        for rows in blocks(np.arange(count), len(names)):
            yield Block(
                names,
                features[rows],
                ids[rows].astype(str).tolist(),
                None if values is None else values[rows],
                None if splits is None else splits[rows],
            )
    source.note(f"These arrays of {path.name} are used: {', '.join(archive.used)}.")
    source.leave_out("array", archive.unused())


def _column(path: Path, name: str, array: NDArray[Any], count: int) -> NDArray[Any]:
    if array.shape not in ((count,), (count, 1)):
        raise UserError(
            f"{path}: {name} has the shape {array.shape}, "
            f"but must hold one entry for each of the {count:,} rows."
        )
    return array.ravel()
