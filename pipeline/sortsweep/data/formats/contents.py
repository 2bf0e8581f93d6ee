"""What the readers of all formats give."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.splits import Codes

if TYPE_CHECKING:
    from sortsweep.data.formats.sheet import Sheet

MAX_FEATURES = 10_000


class UnsplitItems(NamedTuple):
    """Images or feature vectors, with a value for each."""

    values: NDArray[Any]  # they may be Decimals
    splits: Codes  # as the user gave them
    order: NDArray[np.intp]  # a random one, in which items are held out
    shape: tuple[int, ...]  # of one item
    read: Callable[[NDArray[np.intp]], Iterable[NDArray[Any]]]  # these items, a few at a time
    white: float | None = None  # the value of white in 16-bit files


class FeatureRows(NamedTuple):
    """A few megabytes of ranking data."""

    names: list[str]  # of the features. In a file without a header they are numbers
    features: NDArray[Any]  # NaN where one is missing
    groups: list[str]  # the name of each row's list
    values: NDArray[np.float64] | None  # NaN where one is missing; None if they were not asked for
    splits: Codes | None = None  # if the file gives them
    written: Sheet | list[bytes] | None = None  # as in the file: a table's cells, or lines of text
    part: int | None = None  # the split in the name of its arrays, which may number their own lists


def aligned(features: NDArray[Any], names: list[str], wanted: list[str]) -> NDArray[np.float64]:
    """The wanted columns. One that a sparse file leaves out is 0."""
    if names == wanted:
        return features.astype(np.float64)
    places = {name: place for place, name in enumerate(names)}
    filled = np.hstack([features, np.zeros((len(features), 1))])
    return filled[:, [places.get(name, -1) for name in wanted]]
