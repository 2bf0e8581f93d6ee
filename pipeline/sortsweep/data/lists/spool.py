"""Keep features on disk until the splits are known, and then write them on a common scale."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft, blocks
from sortsweep.data.lists.block import aligned

_SAMPLE_NUMBERS = 2**22
_LARGEST = 1e30


class Spool:
    """
    Attributes:
        missing: How many of the features' cells are NaN.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self.missing = folder, 0
        self._names_of_blocks: list[list[str]] = []

    def add(self, features: NDArray[Any], names: list[str]) -> None:
        np.save(self._folder / f"{len(self._names_of_blocks)}.npy", features)
        self._names_of_blocks.append(names)
        self.missing += int(np.isnan(features).sum())

    def names(self) -> list[str]:
        """The blocks of a sparse file differ in which of the numbered features they have."""
        first = self._names_of_blocks[0]
        if all(names == first for names in self._names_of_blocks):
            return first
        return sorted({name for names in self._names_of_blocks for name in names}, key=int)

    def write(self, draft: Draft, is_training: NDArray[np.bool_]) -> None:
        """Each feature less its median, over its typical distance from that median."""
        centre, scale = self._centre_and_scale(is_training)
        draft.add("feature_mean", centre)
        draft.add("feature_std", scale)
        features = draft.rows("features", (len(is_training), len(centre)), np.float32)
        for first, block in self._blocks():
            with np.errstate(over="ignore"):
                features.write(first, ((block - centre) / scale).clip(-_LARGEST, _LARGEST))

    def _blocks(self) -> Iterator[tuple[int, NDArray[np.float64]]]:
        first, wanted = 0, self.names()
        for number, names in enumerate(self._names_of_blocks):
            for block in blocks(np.load(self._folder / f"{number}.npy"), len(wanted)):
                yield first, aligned(block, names, wanted)
                first += len(block)

    def _centre_and_scale(self, is_training: NDArray[np.bool_]) -> tuple[NDArray[Any], ...]:
        """From evenly spaced training rows. Medians, since one outlier can set a deviation."""
        width, rows = len(self.names()), np.flatnonzero(is_training)
        sampled = np.zeros_like(is_training)
        sampled[rows[:: 1 + len(rows) * width // _SAMPLE_NUMBERS]] = True
        parts, largest = [], np.zeros(width)
        for first, block in self._blocks():
            here = slice(first, first + len(block))
            parts.append(block[sampled[here]])
            largest = np.fmax(largest, np.fmax.reduce(np.abs(block[is_training[here]]), initial=0))
        # A rare feature may never change within the sample.
        centre, scale = np.zeros(width), np.where(largest > 0, largest, 1)
        for index, column in enumerate(np.concatenate(parts).T):
            if len(known := column[~np.isnan(column)]):
                centre[index] = np.median(known)
                if len(others := known[known != centre[index]]):
                    scale[index] = np.median(np.abs(others - centre[index]))
        return centre, scale
