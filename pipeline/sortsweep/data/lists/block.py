"""Some rows of a file of ranking data, whatever its format."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.lists.files import format_of
from sortsweep.data.source import Source
from sortsweep.errors import UserError

if TYPE_CHECKING:
    from sortsweep.data.formats.table import Table

MAX_FEATURES = 10_000


@dataclass(frozen=True)
class Block:
    """
    Attributes:
        names: Those of the features. In a file without a header they are numbers.
        features: Of shape (rows, len(names)), with NaN where one is missing.
        groups: The name of each row's list.
        values: NaN where one is missing. None if they were not asked for.
        splits: Each row's index into SPLITS, if the file gives it.
        table: The cells as they were written, if the file is a table.
        decimal: The decimal mark of that table.
        lines: The rows as they were written, if they are SVMlight text that is to be scored.
    """

    names: list[str]
    features: NDArray[Any]
    groups: list[str]
    values: NDArray[np.float64] | None
    splits: NDArray[np.int8] | None = None
    table: Table | None = None
    decimal: str = "point"
    lines: list[str] | None = None


def read(
    path: Path, source: Source, names: list[str] | None = None, *, labelled: bool = True
) -> Iterator[Block]:
    """The file's rows, a few megabytes at a time.

    Args:
        names: The features that a table must have. By default they are its columns of numbers.
        labelled: Read the values and the splits too.
    """
    kind = format_of(path, "group_column" in source.options)
    if kind == "unknown":
        raise UserError(
            f"{path}: ranking data must be a .csv, .tsv, .parquet or .npz file, or SVMlight text "
            "in a .txt or .svm file. Only SVMlight text may be packed as .gz."
        )
    if kind == "npz":
        from sortsweep.data.lists import arrays

        return arrays.read(path, source, labelled)
    if kind == "svmlight":
        from sortsweep.data.lists import svmlight

        return svmlight.read(path, source, labelled)
    from sortsweep.data.lists.tables import TableReader  # Arrow is slow to load

    return TableReader(path, kind, source, names, labelled).blocks()


def aligned(features: NDArray[Any], names: list[str], wanted: list[str]) -> NDArray[np.float64]:
    """The wanted columns. One that a sparse file leaves out is 0."""
    if names == wanted:
        return features.astype(np.float64)
    places = {name: place for place, name in enumerate(names)}
    filled = np.hstack([features, np.zeros((len(features), 1))])
    return filled[:, [places.get(name, -1) for name in wanted]]
