"""The splits of a user's own items."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.splits import SPLITS
from sortsweep.errors import UserError
from sortsweep.settings.values import spelling

HELD_OUT_SHARE = 0.15
_SPELLINGS = {
    "train": ("train", "training"),
    "valid": ("valid", "val", "validation", "dev"),
    "test": ("test", "testing"),
}


def split_named(word: str) -> str | None:
    return next((split for split in SPLITS if spelling(word) in _SPELLINGS[split]), None)


def assign(
    path: Path, given: list[str], keys: NDArray[Any], order: NDArray[np.intp]
) -> dict[str, NDArray[np.intp]]:
    """The rows of each split. One that the user left out is taken from the training rows.

    Args:
        given: Each row's split, as the user gave it; all "train" if they gave none.
        order: All rows, in a random order.
    """
    named = np.array(given)[order]
    rows = {split: order[named == split] for split in SPLITS}
    size = max(2, round(len(rows["train"]) * HELD_OUT_SHARE))
    for split in ("test", "valid"):
        if not len(rows[split]):
            rows[split], rows["train"] = rows["train"][:size], rows["train"][size:]
    for split in SPLITS:
        if len(rows[split]) < 2:
            raise UserError(
                f"{path} has too few items: each split needs two, "
                f"but {split} gets {len(rows[split])} of the {len(given)}."
            )
        if np.ptp(keys[rows[split]]) == 0:
            raise UserError(
                f"{path}: every value of the {split} split is {keys[rows[split][0]]:g}, "
                "so there is no order to learn or to score."
            )
    return rows
