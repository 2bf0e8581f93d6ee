"""Write a data set's arrays, in bounded memory."""

import hashlib
import math
import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import DTypeLike, NDArray

from sortsweep.errors import UserError

Facts = dict[str, Any]  # what a data set's module says of its arrays, as JSON
_BLOCK_NUMBERS = 2**19


def blocks(array: NDArray[Any], row_size: int | None = None) -> Iterator[NDArray[Any]]:
    """Slices of a few megabytes. For an array of indices, give the size of the rows they name."""
    step = max(1, _BLOCK_NUMBERS // (row_size or math.prod(array.shape[1:]) or 1))
    return (array[first : first + step] for first in range(0, len(array), step))


@dataclass(frozen=True)
class DiskArray:
    """An array on disk that is filled row by row, in any order.

    It is not memory-mapped: a full disk would then kill the process, with no message.
    """

    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    offset: int

    def write(self, first: int, rows: NDArray[Any]) -> None:
        assert rows.shape[1:] == self.shape[1:]
        assert first + len(rows) <= self.shape[0]
        with self.path.open("r+b") as file:
            file.seek(self.offset + first * math.prod(self.shape[1:]) * self.dtype.itemsize)
            file.write(np.ascontiguousarray(rows, self.dtype).data)


class Draft:
    """The folder that a data set's module writes to. It is kept only once it is whole.

    Attributes:
        scratch: A folder for temporary files, on the same disk.
    """

    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self.folder = scratch / "arrays"
        self.folder.mkdir(parents=True)
        self._arrays: dict[str, DiskArray] = {}

    def add(self, name: str, array: NDArray[Any]) -> None:
        self.rows(name, array.shape, array.dtype).write(0, array)

    def rows(self, name: str, shape: tuple[int, ...], dtype: DTypeLike) -> DiskArray:
        """Start an array that is too large to hold in memory."""
        kind = np.dtype(dtype).newbyteorder("<")
        shape = tuple(map(int, shape))
        size, free = math.prod(shape) * kind.itemsize, shutil.disk_usage(self.folder).free
        if size > free:
            raise UserError(
                f"{self.scratch.parent} has {free / 1e9:.1f} GB free, "
                f"but the prepared array {name} takes {size / 1e9:.1f} GB. Free some space."
            )
        path = self.folder / f"{name}.npy"
        with path.open("wb") as file:
            header = {"descr": kind.str, "fortran_order": False, "shape": shape}
            npy.write_array_header_1_0(file, header)
            self._arrays[name] = DiskArray(path, shape, kind, file.tell())
        return self._arrays[name]

    def finish(self) -> str:
        """Flush the arrays to disk, and return the digest of their names, shapes and values."""
        digest = hashlib.sha256()
        for name, rows in sorted(self._arrays.items()):
            digest.update(f"{name} {rows.dtype.str} {rows.shape}\n".encode())
            with rows.path.open("r+b") as file:
                os.fsync(file.fileno())
                file.seek(rows.offset)
                while block := file.read(1 << 20):
                    digest.update(block)
        return digest.hexdigest()
