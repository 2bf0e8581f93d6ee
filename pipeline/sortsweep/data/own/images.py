"""A user's image files, listed in a table of paths and values."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from sortsweep.data.draft import Draft
from sortsweep.data.formats import pictures
from sortsweep.data.formats.csv_file import read_table
from sortsweep.data.formats.pictures import Survey
from sortsweep.data.formats.table import Table
from sortsweep.data.own.keys import as_keys
from sortsweep.data.own.splits import assign, find_splits, write
from sortsweep.data.parallel import stream, workers
from sortsweep.data.source import Source
from sortsweep.data.splits import Facts
from sortsweep.errors import quoted
from sortsweep.settings.values import spelling

DEFAULT_LONGEST_SIDE = 128


def load(path: Path, source: Source, draft: Draft) -> Facts:
    path_column = source.option("path_column", "path")
    value_column = source.option("value_column", "value")
    table = read_table(path, required=[path_column, value_column])
    keys = as_keys(table.exact_numbers(value_column, source.option("decimal")), source)
    given = _splits(table, [spelling(path_column), spelling(value_column)], source)
    names = [os.path.normpath(name.replace("\\", "/")) for name in table.texts(path_column)]
    files = _files(table, path_column, names, source)
    # By name, so that sorting the table changes nothing and a new row moves few others.
    digests = [hashlib.sha256(unicodedata.normalize("NFC", n).encode()).hexdigest() for n in names]
    rows = assign(path, given, keys, np.argsort(digests), source)

    with workers(processes=False) as pool:
        checks = stream(pool, pictures.survey, files)
        surveys = list(tqdm(checks, f"Checking {source.name}", len(files), delay=2))
        shape, white = _shape(surveys, source), _white(surveys, source)
        _name_losses(names, surveys, shape, source)
        read_one = partial(pictures.read_picture, shape=shape, white=white)

        def read(split: str) -> Iterator[NDArray[np.uint8]]:
            items = stream(pool, read_one, (files[row] for row in rows[split]))
            progress = tqdm(items, f"Reading {source.name}: {split}", len(rows[split]), delay=2)
            return (pixels[None] for pixels in progress)

        facts = write(source, draft, keys, rows, shape, read)
    return facts | ({"pixel_max": white} if white else {})


def _splits(table: Table, used: list[str], source: Source) -> NDArray[np.int8]:
    others = [column for column in table.columns if column not in used]
    found = find_splits(
        table.path, others, lambda column: np.array(table.texts(column)), table.mistake, source
    )
    roles = f"{used[0]} (the images), {used[1]} (their values)"
    if found:
        used, roles = [*used, found[0]], f"{roles}, {found[0]} (their splits)"
    source.note(f"These columns of {table.path.name} are used: {roles}.")
    table.name_what_is_unused(used, source)
    return found[1] if found else np.zeros(len(table), np.int8)


def _shape(surveys: list[Survey], source: Source) -> tuple[int, ...]:
    natural = np.array([survey.shape for survey in surveys])
    sides = np.median(natural[:, 1:], axis=0)
    sides = np.rint(sides * min(1, DEFAULT_LONGEST_SIDE / sides.max())).clip(min=1)
    return pictures.chosen_shape((natural[:, 0].max(), *sides), source)


def _white(surveys: list[Survey], source: Source) -> float | None:
    """One scale for all 16-bit files, so that a dark picture stays darker than a bright one."""
    deep = [survey.brightest for survey in surveys if survey.brightest is not None]
    if not deep:
        return None
    white: float = source.option("pixel_max") or pictures.white_for(max(deep))
    source.note(
        f"The pixels of the 16-bit files ({len(deep):,}) reach {max(deep)}, "
        f"and {white:g} is taken as white."
    )
    return white


def _name_losses(
    names: list[str], surveys: list[Survey], shape: tuple[int, ...], source: Source
) -> None:
    of_all = f"of the {len(names):,} files"
    if resized := sum(survey.shape[1:] != shape[1:] for survey in surveys):
        source.note(f"{resized:,} {of_all} have another size, and are stretched to that.")
    if clear := sum(survey.has_transparency for survey in surveys):
        source.note(f"{clear:,} {of_all} can have transparent parts, which become white.")
    if stacks := [name for name, s in zip(names, surveys, strict=True) if s.has_more_frames]:
        source.warn(
            f"{len(stacks):,} {of_all}, such as {stacks[0]}, have several frames or pages. "
            "Only the first is used."
        )
    unlisted = _unlisted(names, source)
    if unlisted:
        source.note(
            f"Images in the same folders that the table did not list: {len(unlisted):,}, "
            f"such as {min(unlisted)}."
        )


def _unlisted(names: list[str], source: Source) -> set[str]:
    suffixes = {Path(name).suffix.lower() for name in names}
    beside = {
        unicodedata.normalize("NFC", str(folder / file.name))
        for folder in {Path(name).parent for name in names}
        for file in (source.folder / folder).glob("[!.]*")
        if file.suffix.lower() in suffixes
    }
    return beside - {unicodedata.normalize("NFC", name) for name in names}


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
