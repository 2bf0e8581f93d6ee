"""Image files, listed in a table of paths and values."""

import hashlib
import os
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.formats import pictures
from sortsweep.data.formats.contents import UnsplitItems
from sortsweep.data.formats.csv_file import read_sheet
from sortsweep.data.formats.pictures import PictureInfo
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.parallel import mapped
from sortsweep.data.source import Source
from sortsweep.data.splits import given_splits, split_column
from sortsweep.errors import quoted
from sortsweep.settings.values import spelling

DEFAULT_LONGEST_SIDE = 128


def read_items(path: Path, source: Source) -> UnsplitItems:
    paths = spelling(source.option("path_column", "path"))
    value = spelling(source.option("value_column", "value"))
    sheet = read_sheet(path, [paths, value]).with_decimal(source.option("decimal"), [value])
    values, roles = sheet.exact_numbers(value), {paths: "the images", value: "their values"}
    splits = np.zeros(len(sheet), np.int8)
    if split := split_column(sheet, [c for c in sheet.columns if c not in roles], source):
        splits, roles[split] = given_splits(sheet, split), "their splits"
    used = ", ".join(f"{column} ({role})" for column, role in roles.items())
    source.note(f"These columns of {path.name} are used: {used}.")
    sheet.name_what_is_unused(list(roles), source)

    names = [os.path.normpath(name.replace("\\", "/")) for name in sheet.texts(paths)]
    files = _files(sheet, paths, names, source)
    infos = list(mapped(pictures.picture_info, files, f"Checking {source.name}", len(files)))
    shape, white = _shape(infos, source), _white(infos, source)
    _name_losses(names, infos, shape, source)

    def read(rows: NDArray[np.intp]) -> Iterator[NDArray[np.uint8]]:
        read_one = partial(pictures.read_picture, shape=shape, white=white)
        items = mapped(read_one, (files[row] for row in rows), f"Reading {source.name}", len(rows))
        return (pixels[None] for pixels in items)

    # By name, so that sorting the table changes nothing and a new row moves few others.
    digests = [hashlib.sha256(unicodedata.normalize("NFC", n).encode()).hexdigest() for n in names]
    return UnsplitItems(values, splits, np.argsort(digests), shape, read, white)


def _files(sheet: Sheet, column: str, names: list[str], source: Source) -> list[Path]:
    """Each row's file. A file that is listed twice could be both trained and tested on."""
    first_rows: dict[str, int] = {}
    files = []
    for row, name in enumerate(names):
        # macOS spells accents in file names otherwise than a keyboard does.
        file = source.look_for(name, *(unicodedata.normalize(f, name) for f in ("NFC", "NFD")))
        if name == ".":
            raise sheet.mistake(row, column, "must name an image, but is empty.")
        if file is None or not file.is_file():
            raise sheet.mistake(row, column, f"there is no file {source.folder / name}.")
        first = first_rows.setdefault(os.path.abspath(file), row)
        if first != row:
            cause = f"{quoted(name)} is in row {sheet.row_numbers[first]} too."
            raise sheet.mistake(row, column, cause)
        files.append(file)
    return files


def _shape(infos: list[PictureInfo], source: Source) -> tuple[int, ...]:
    natural = np.array([info.shape for info in infos])
    sides = np.median(natural[:, 1:], axis=0)
    sides = np.rint(sides * min(1, DEFAULT_LONGEST_SIDE / sides.max())).clip(min=1)
    return pictures.chosen_shape((natural[:, 0].max(), *sides), source)


def _white(infos: list[PictureInfo], source: Source) -> float | None:
    """One scale for all 16-bit files, so that a dark picture stays darker than a bright one."""
    deep = [info.brightest for info in infos if info.brightest is not None]
    if not deep:
        return None
    bits = max(8, max(deep).bit_length())  # cameras and scanners often use only 8 to 14
    white: float = source.option("pixel_max") or (pictures.WHITE_16 if bits > 14 else 2**bits - 1)
    source.note(
        f"The pixels of the 16-bit files ({len(deep):,}) reach {max(deep)}, "
        f"and {white:g} is taken as white."
    )
    return white


def _name_losses(
    names: list[str], infos: list[PictureInfo], shape: tuple[int, ...], source: Source
) -> None:
    of_all = f"of the {len(names):,} files"
    if resized := sum(info.shape[1:] != shape[1:] for info in infos):
        source.note(f"{resized:,} {of_all} have another size, and are stretched to that.")
    if clear := sum(info.has_transparency for info in infos):
        source.note(f"{clear:,} {of_all} can have transparent parts, which become white.")
    if stacks := [name for name, info in zip(names, infos, strict=True) if info.has_more_frames]:
        source.warn(
            f"{len(stacks):,} {of_all}, such as {stacks[0]}, have several frames or pages. "
            "Only the first is used."
        )
    suffixes = {Path(name).suffix.lower() for name in names}
    beside = {
        unicodedata.normalize("NFC", str(folder / file.name))
        for folder in {Path(name).parent for name in names}
        for file in (source.folder / folder).glob("[!.]*")
        if file.suffix.lower() in suffixes
    }
    if unlisted := beside - {unicodedata.normalize("NFC", name) for name in names}:
        source.note(
            f"Images in the same folders that the table did not list: {len(unlisted):,}, "
            f"such as {min(unlisted)}."
        )
