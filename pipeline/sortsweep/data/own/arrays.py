"""A user's images or feature vectors in an .npz file."""

from pathlib import Path

import numpy as np

from sortsweep.data.draft import Draft
from sortsweep.data.formats.npz import Archive, has_split, labelled, read_archive
from sortsweep.data.formats.pictures import chosen_shape, reshaped
from sortsweep.data.own.splits import assign, split_named
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLITS, Facts, Labelled, shuffled, write_splits
from sortsweep.errors import UserError, not_among


def load(path: Path, source: Source, draft: Draft) -> Facts:
    (items, keys), given = _with_splits(path, read_archive(path))
    keys = keys.astype(np.float64)
    rows = assign(path, given, keys, shuffled(len(keys)))
    if items.ndim == 2:
        # The hard loss compares items, so a feature in large units would drown out all else.
        train = items[rows["train"]].astype(np.float64)
        mean, std = train.mean(axis=0), np.where(np.ptp(train, axis=0), train.std(axis=0), 1)
        draft.add("feature_mean", mean)
        draft.add("feature_std", std)
        items = ((items - mean) / std).astype(np.float32)
    elif (shape := chosen_shape(items.shape[1:], source.options)) != items.shape[1:]:
        items = np.stack([reshaped(pixels, shape) for pixels in items])
    return write_splits(draft, {split: Labelled(items, keys).take(rows[split]) for split in SPLITS})


def _with_splits(path: Path, archive: Archive) -> tuple[Labelled, list[str]]:
    """All items, and the split of each: from the arrays' names, an array `split`, or else train."""
    if has_split(archive, "train"):
        parts = {s: labelled(path, archive, s) for s in SPLITS if has_split(archive, s)}
        shapes = {split: part.items.shape[1:] for split, part in parts.items()}
        if len(set(shapes.values())) > 1:
            raise UserError(f"{path}: the items of the splits differ in shape: {shapes}.")
        joined = Labelled(*(np.concatenate(both) for both in zip(*parts.values(), strict=True)))
        return joined, [split for split, part in parts.items() for _ in part.keys]
    whole = labelled(path, archive)
    words = archive.get("split", np.full(len(whole.keys), "train"))
    if words.shape != whole.keys.shape:
        raise UserError(f"{path}: split has the shape {words.shape}, not {whole.keys.shape}.")
    splits = []
    for row, word in enumerate(words.astype(str)):
        if (split := split_named(word)) is None:
            raise UserError(f"{path}, split[{row}]: {not_among(str(word), 'a split', SPLITS)}")
        splits.append(split)
    return whole, splits
