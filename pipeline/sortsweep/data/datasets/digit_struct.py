"""SVHN's digitStruct.mat: the digits of each picture, and their boxes.

It is MATLAB's HDF5. Every number is an object of its own, some millions in all, so this uses
h5py's low-level calls.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np
from h5py import h5d, h5r, h5s, h5t

from sortsweep.errors import UserError

_FIELDS = (b"label", b"left", b"top", b"width", b"height")


class DigitStruct(NamedTuple):
    """A digitStruct.mat on disk, and what to call it in a message."""

    path: Path
    shown: Path


class HouseNumber(NamedTuple):
    """A picture's file, its number, and the box around all its digits, which may overhang it."""

    name: str
    number: int
    box: tuple[float, float, float, float]  # left, top, right, bottom


def count(index: DigitStruct) -> int:
    with _opened(index) as file:
        return len(file["digitStruct/name"])


def read(index: DigitStruct, rows: slice) -> list[HouseNumber]:
    with _opened(index) as file:
        names, boxes = (file[f"digitStruct/{field}"][rows, 0] for field in ("name", "bbox"))
        return [_house_number(file.id, *both) for both in zip(names, boxes, strict=True)]


@contextmanager
def _opened(index: DigitStruct) -> Iterator[Any]:
    try:
        with h5py.File(index.path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, ValueError, TypeError, IndexError, RuntimeError) as error:
        raise UserError(f"{index.shown} is damaged: {error}.") from error


def _house_number(file: Any, name_reference: Any, box_reference: Any) -> HouseNumber:
    name = "".join(chr(int(code)) for code in _numbers(h5r.dereference(name_reference, file)))
    group = h5r.dereference(box_reference, file)
    labels, lefts, tops, widths, heights = (_field(file, h5d.open(group, key)) for key in _FIELDS)
    if not all(0 <= label <= 10 for label in labels):
        raise ValueError(f"{name} has the labels {labels}")
    number = int("".join(str(int(label) % 10) for label in labels))  # label 10 is the digit 0
    right = max(left + width for left, width in zip(lefts, widths, strict=True))
    bottom = max(top + height for top, height in zip(tops, heights, strict=True))
    if not (min(lefts) < right and min(tops) < bottom):
        raise ValueError(f"the box of {name} is empty")
    return HouseNumber(name, number, (min(lefts), min(tops), right, bottom))


def _field(file: Any, dataset: Any) -> list[float]:
    """One value for each digit. A lone digit's is inline, where others are references."""
    if dataset.get_type().get_class() != h5t.REFERENCE:
        return _numbers(dataset)
    references = np.empty(dataset.shape, h5py.ref_dtype)
    dataset.read(h5s.ALL, h5s.ALL, references)
    return [_numbers(h5r.dereference(reference, file))[0] for reference in references.flat]


def _numbers(dataset: Any) -> list[float]:
    numbers = np.empty(dataset.shape, np.float64)
    dataset.read(h5s.ALL, h5s.ALL, numbers, h5t.NATIVE_DOUBLE)
    return list(map(float, numbers.flat))
