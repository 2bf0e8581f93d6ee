"""A user's image files, listed in a table of paths and values."""

import hashlib
import os
import unicodedata
from functools import partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from sortsweep.data.draft import Draft
from sortsweep.data.formats.pictures import chosen_shape, natural_shape, read_picture
from sortsweep.data.formats.table import Table, read_table
from sortsweep.data.own.splits import assign, split_named
from sortsweep.data.parallel import stream, workers
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS, Facts, describe
from sortsweep.errors import not_among, quoted

DEFAULT_LONGEST_SIDE = 128


def load(path: Path, source: Source, draft: Draft) -> Facts:
    path_column = source.options.get("path_column", "path")
    value_column = source.options.get("value_column", "value")
    table = read_table(path, required=[path_column, value_column])
    keys = table.numbers([value_column], source.options.get("decimal"))[:, 0]
    given = _splits(table)
    names = [os.path.normpath(name.replace("\\", "/")) for name in table.texts(path_column)]
    files = _files(table, path_column, names, source)
    # By name, so that sorting the table changes nothing and a new row moves few others.
    digests = [hashlib.sha256(unicodedata.normalize("NFC", n).encode()).hexdigest() for n in names]
    rows = assign(path, given, keys, np.argsort(digests))

    with workers(processes=False) as pool:
        shapes = stream(pool, natural_shape, files)
        natural = np.array(list(tqdm(shapes, f"Checking {source.name}", len(files), delay=2)))
        sides = np.median(natural[:, 1:], axis=0)
        sides = np.rint(sides * min(1, DEFAULT_LONGEST_SIDE / sides.max())).clip(min=1)
        shape = chosen_shape((natural[:, 0].max(), *sides), source.options)
        for split, chosen in rows.items():
            draft.add(f"{split}_keys", keys[chosen])
            items = draft.rows(f"{split}_items", (len(chosen), *shape), np.uint8)
            pictures = stream(pool, partial(read_picture, shape=shape), (files[i] for i in chosen))
            progress = tqdm(pictures, f"Reading {source.name}: {split}", len(chosen), delay=2)
            for row, pixels in enumerate(progress):
                items.write(row, pixels[None])
    return describe({split: len(rows[split]) for split in SPLITS}, shape, None)


def _splits(table: Table) -> list[str]:
    words = table.texts("split") if "split" in table.columns else []
    if not any(words):
        return ["train"] * len(table)
    splits = []
    for row, word in enumerate(words):
        if (split := split_named(word)) is None:
            raise table.mistake(row, "split", not_among(word or None, "a split", SPLITS))
        splits.append(split)
    return splits


def _files(table: Table, column: str, names: list[str], source: Source) -> list[Path]:
    """Each row's file. A file that is listed twice could be both trained and tested on."""
    first_rows: dict[str, int] = {}
    files = []
    for row, name in enumerate(names):
        # macOS spells accents in file names otherwise than a keyboard does.
        file = source.look_for(name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD")))
        if name == ".":
            raise table.mistake(row, column, "must name an image, but is empty.")
        if file is None or not file.is_file():
            raise table.mistake(row, column, f"there is no file {source.folder / name}.")
        first = first_rows.setdefault(os.path.abspath(file), row)
        if first != row:
            cause = f"{quoted(name)} is in row {table.row_numbers[first]} too."
            raise table.mistake(row, column, cause)
        files.append(file)
    return files
