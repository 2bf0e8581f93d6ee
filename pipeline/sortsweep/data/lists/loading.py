"""Prepare ranking data.

`features`, `values` and `grades` keep the order of the source. For each split, `<split>_rows`
holds the rows of one list after another, and `<split>_lengths` the length of each list.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft
from sortsweep.data.lists.block import read
from sortsweep.data.lists.files import files_of, format_of
from sortsweep.data.lists.places import have_order, places
from sortsweep.data.lists.spool import Spool
from sortsweep.data.own.splits import HELD_OUT_SHARE
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_WORDS, SPLITS, Facts, shuffled
from sortsweep.errors import UserError, quoted
from sortsweep.text import plural

HIGHEST_GRADE = 30  # LightGBM's limit too
_FIFTHS = 5

Files = Sequence[tuple[Path, int | None]]


class _Rows(NamedTuple):
    names: list[str]  # of the lists, in order
    lists: NDArray[np.intp]  # each row's index into `names`
    values: NDArray[np.float64]
    splits: NDArray[np.int8]


def load(source: Source, draft: Draft) -> Facts:
    return write(files_of(source), source, draft)


def write(files: Files, source: Source, draft: Draft) -> Facts:
    """`files` are as `files_of` gives them."""
    spool = Spool(draft.scratch)
    rows = _read(files, source, spool)
    if not spool.names():
        raise UserError(f"{source.path} has no features.")
    split_of_list = _assign(rows, source)
    lengths, grades = np.bincount(rows.lists), _grades(rows, source)
    if lengths[rows.lists[-1]] == 1 and _is_total(last := rows.names[rows.lists[-1]]):
        source.warn(f"The last row, {quoted(last)}, is read as a list. If it is a sum, delete it.")
    by_list = np.argsort(rows.lists, kind="stable")
    ordered = have_order(rows.values[by_list], lengths)
    irrelevant = np.bincount(rows.lists, grades) == 0

    facts: Facts = {"lists": {}, "nothing_relevant": {}}
    for code, split in enumerate(SPLITS):
        here = split_of_list == code
        if not ordered[here].any():
            raise UserError(
                f"{source.path}: the {SPLIT_WORDS[split]} split gets {here.sum():,} of the "
                f"{plural(len(lengths), 'list')}, and needs one with two different values."
            )
        draft.add(f"{split}_rows", by_list[here[rows.lists[by_list]]].astype(np.int64))
        draft.add(f"{split}_lengths", lengths[here].astype(np.int64))
        facts[split], facts["lists"][split] = int(lengths[here].sum()), int(here.sum())
        facts["nothing_relevant"][split] = int(irrelevant[here].sum())
    draft.add("values", rows.values)
    draft.add("grades", grades)
    # The names decide how a new table is read, so they belong in the digest.
    draft.add("feature_names", np.array(spool.names()))
    spool.write(draft, split_of_list[rows.lists] == 0)

    source.notes += [
        f"There are {len(rows.values):,} rows of {plural(len(spool.names()), 'feature')}, in "
        f"lists of {lengths.min():,} to {lengths.max():,}. The values run from "
        f"{rows.values.min():g} to {rows.values.max():g}, and higher is better.",
        f"Missing features: {spool.missing:,}. The scorer learns a stand-in for each column's.",
        f"Lists of one: {(lengths == 1).sum():,}. Longer lists whose values are all equal: "
        f"{(~ordered & (lengths > 1)).sum():,}. Both are left out of training and of Spearman.",
        f"Lists with nothing relevant: {irrelevant.sum():,}. Their NDCG counts as 0.",
    ]
    columns = {key: source.options[key] for key in ("group_column",) if key in source.options}
    return facts | columns | {"item_shape": [len(spool.names())], "feature_names": spool.names()}


def _is_total(name: str) -> bool:
    return name.lower().rstrip(":") in ("total", "totals", "grand total", "sum")


def _read(files: Files, source: Source, spool: Spool) -> _Rows:
    formats = {format_of(path, "group_column" in source.options) for path, _ in files}
    if len(formats) > 1:
        raise UserError(f"{source.path}: the files of the splits must have the same format.")
    codes: dict[str, int] = {}
    parts: list[tuple[NDArray[Any], ...]] = []
    names, unlabelled = None, 0
    for path, split in files:
        before = len(parts)
        for block in read(path, source, names):
            assert block.values is not None
            if names and block.names != names and formats != {"svmlight"}:
                raise UserError(f"{path}: the splits differ in their number of features.")
            names, kept = block.names, np.flatnonzero(~np.isnan(block.values))
            unlabelled += len(block.values) - len(kept)
            if not len(kept):
                continue
            lists = [codes.setdefault(block.groups[row], len(codes)) for row in kept.tolist()]
            splits = np.full(len(kept), split or 0, np.int8)
            if split is None and block.splits is not None:
                splits = block.splits[kept]
            parts.append((np.array(lists), block.values[kept], splits))
            spool.add(block.features[kept], names)
        if len(parts) == before:
            raise UserError(f"{path} has no row with a value.")
    if unlabelled:
        source.warn(f"Rows with no value: {unlabelled:,}. They are left out.")
    in_file_order, values, splits = map(np.concatenate, zip(*parts, strict=True))
    # By name, so that the order of the rows does not decide a list's split.
    ordered = sorted(codes)
    renumbered = np.argsort([codes[name] for name in ordered])
    return _Rows(ordered, renumbered[in_file_order], values, splits)


def _assign(rows: _Rows, source: Source) -> NDArray[np.int8]:
    """Each list's index into SPLITS. A split that the user left out is taken from training."""
    splits = np.zeros(len(rows.names), np.int8)
    splits[rows.lists] = rows.splits
    for row in np.flatnonzero(splits[rows.lists] != rows.splits)[:1]:
        both = sorted([rows.splits[row], splits[rows.lists[row]]])
        raise UserError(
            f"{source.path}: the list {quoted(rows.names[rows.lists[row]])} has rows in the "
            f"{' and the '.join(SPLIT_WORDS[SPLITS[code]] for code in both)} split. Put each "
            "list in one split, or give different lists different names."
        )
    order = shuffled(len(splits))
    size = max(1, round((splits == 0).sum() * HELD_OUT_SHARE))
    for code in (2, 1):
        if code not in splits:
            splits[order[splits[order] == 0][:size]] = code
            source.note(
                f"No {SPLIT_WORDS[SPLITS[code]]} split was given, so it is "
                f"{plural(size, 'whole list')} taken from the training lists at random."
            )
    return splits


def _grades(rows: _Rows, source: Source) -> NDArray[np.float64]:
    """What NDCG takes as relevance. Its gain, 2^grade - 1, makes no sense of a price or a loss."""
    if rows.values.min() >= 0 and rows.values.max() <= HIGHEST_GRADE:
        return rows.values
    source.note(
        f"The values are not grades from 0 to {HIGHEST_GRADE}, so for NDCG the lowest fifth of "
        "each list gets the grade 0, and so on up to 4. Spearman uses the values themselves."
    )
    below, _ = places(rows.values, rows.lists)
    return (_FIFTHS * below // np.bincount(rows.lists)[rows.lists]).astype(np.float64)
