"""The form "lists": rows of features, each with a value and the list that it belongs to.

`features`, `values` and `grades` keep the order of the source. For each split, `<split>_rows`
holds the rows of one list after another, and `<split>_lengths` the length of each list.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import Draft, Facts, blocks
from sortsweep.data.features import read_rows
from sortsweep.data.file_types import LENGTH_SUFFIXES, data_files, format_of
from sortsweep.data.formats.contents import aligned
from sortsweep.data.places import have_order, places
from sortsweep.data.scaling import RANKING_LIMIT, Floats, median_and_distance, standardise
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_SPELLINGS, SPLIT_WORDS, SPLITS, Codes, assign, shuffled
from sortsweep.errors import UserError, quoted
from sortsweep.text import plural

HIGHEST_GRADE = 30  # LightGBM's limit too
_FIFTHS = 5
_TOTALS = ("total", "totals", "grand total", "sum")

Files = Mapping[Path, int | None]  # with the split that a file's name gives it


class _AllRows(NamedTuple):
    list_names: list[str]  # in order
    lists: NDArray[np.intp]  # each row's index into `list_names`
    values: Floats
    splits: Codes
    # Until the splits are known, features wait on disk. Each file comes with its columns' names.
    waiting: dict[Path, list[str]]


def load(source: Source, draft: Draft) -> Facts:
    return write(_files_of(source), source, draft)


def write(files: Files, source: Source, draft: Draft) -> Facts:
    rows = _read(files, source, draft.scratch)
    split_of_list = _split_of_each_list(rows, source)
    lengths, grades = np.bincount(rows.lists), _grades(rows, source)
    last = rows.list_names[rows.lists[-1]]
    if lengths[rows.lists[-1]] == 1 and last.lower().rstrip(":") in _TOTALS:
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
    names = _write_features(rows.waiting, split_of_list[rows.lists] == 0, source, draft)

    source.notes += [
        f"There are {len(rows.values):,} rows of {plural(len(names), 'feature')}, in "
        f"lists of {lengths.min():,} to {lengths.max():,}. The values run from "
        f"{rows.values.min():g} to {rows.values.max():g}, and higher is better.",
        f"Lists of one: {(lengths == 1).sum():,}. Longer lists whose values are all equal: "
        f"{(~ordered & (lengths > 1)).sum():,}. Both are left out of training and of Spearman.",
        f"Lists with nothing relevant: {irrelevant.sum():,}. Their NDCG counts as 0.",
    ]
    columns = {key: source.options[key] for key in ("group_column",) if key in source.options}
    return facts | columns | {"item_shape": [len(names)], "feature_names": names}


def _files_of(source: Source) -> Files:
    if source.path.is_file():
        return {source.require(source.path.name): None}
    names = [name for name in data_files(source.require(".")) if not name.endswith(LENGTH_SUFFIXES)]
    if len(names) == 1:
        return {source.require(names[0]): None}
    chosen: dict[str, int] = {}
    for code, split in enumerate(SPLITS):
        words = set(SPLIT_SPELLINGS[split])
        found = [name for name in names if words & set(re.split(r"[\W_]", name.lower()))]
        if len(found) > 1:
            raise UserError(
                f"{source.path} has more than one {SPLIT_WORDS[split]} file: "
                f"{', '.join(found[:5])}. Keep one of them in this folder."
            )
        chosen |= dict.fromkeys(found, code)
    if 0 not in chosen.values():
        raise UserError(
            f"{source.path} needs one data file, or files named like train.txt, vali.txt and "
            f"test.txt. It has {', '.join(names[:5]) or 'none'}."
        )
    source.leave_out("file", [name for name in names if name not in chosen])
    return {source.require(name): code for name, code in chosen.items()}


def _read(files: Files, source: Source, scratch: Path) -> _AllRows:
    formats = {format_of(path, "group_column" in source.options) for path in files}
    if len(formats) > 1:
        raise UserError(f"{source.path}: the files of the splits must have the same format.")
    codes: dict[str, int] = {}
    parts: list[tuple[NDArray[Any], ...]] = []
    names, waiting, unlabelled = None, {}, 0
    for path, split in files.items():
        before = len(parts)
        for block in read_rows(path, source, names):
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
            np.save(file := scratch / f"{len(parts)}.npy", block.features[kept])
            waiting[file] = names
            parts.append((np.array(lists), block.values[kept], splits))
        if len(parts) == before:
            raise UserError(f"{path} has no row with a value.")
    if not any(waiting.values()):
        raise UserError(f"{source.path} has no features.")
    if unlabelled:
        source.warn(f"Rows with no value: {unlabelled:,}. They are left out.")
    in_file_order, values, splits = map(np.concatenate, zip(*parts, strict=True))
    # By name, so that the order of the rows does not decide a list's split.
    ordered = sorted(codes)
    renumbered = np.argsort([codes[name] for name in ordered])
    return _AllRows(ordered, renumbered[in_file_order], values, splits, waiting)


def _split_of_each_list(rows: _AllRows, source: Source) -> Codes:
    given = np.zeros(len(rows.list_names), np.int8)
    given[rows.lists] = rows.splits
    for row in np.flatnonzero(given[rows.lists] != rows.splits)[:1]:
        both = sorted([rows.splits[row], given[rows.lists[row]]])
        raise UserError(
            f"{source.path}: the list {quoted(rows.list_names[rows.lists[row]])} has rows in the "
            f"{' and the '.join(SPLIT_WORDS[SPLITS[code]] for code in both)} split. Put each "
            "list in one split, or give different lists different names."
        )
    return assign(given, shuffled(len(given)), "list", 1, source)


def _grades(rows: _AllRows, source: Source) -> Floats:
    """What NDCG takes as relevance. Its gain, 2^grade - 1, makes no sense of a price or a loss."""
    if rows.values.min() >= 0 and rows.values.max() <= HIGHEST_GRADE:
        return rows.values
    source.note(
        f"The values are not grades from 0 to {HIGHEST_GRADE}, so for NDCG the lowest fifth of "
        "each list gets the grade 0, and so on up to 4. Spearman uses the values themselves."
    )
    below, _ = places(rows.values, rows.lists)
    return (_FIFTHS * below // np.bincount(rows.lists)[rows.lists]).astype(np.float64)


def _write_features(
    waiting: dict[Path, list[str]], is_training: NDArray[np.bool_], source: Source, draft: Draft
) -> list[str]:
    """Returns their names."""
    names = next(iter(waiting.values()))
    if any(others != names for others in waiting.values()):  # as the blocks of a sparse file do
        names = sorted(set().union(*waiting.values()), key=int)

    def read() -> Iterator[tuple[slice, Floats]]:
        first = 0
        for file, present in waiting.items():
            for block in blocks(np.load(file), len(names)):
                yield slice(first, first + len(block)), aligned(block, present, names)
                first += len(block)

    training = (block[is_training[here]] for here, block in read())
    centre, scale = median_and_distance(training, int(is_training.sum()), len(names))
    draft.add("feature_mean", centre)
    draft.add("feature_std", scale)
    # The names decide how a new table is read, so they belong in the digest.
    draft.add("feature_names", np.array(names))
    features, missing = draft.rows("features", (len(is_training), len(names)), np.float32), 0
    for here, block in read():
        missing += int(np.isnan(block).sum())
        with np.errstate(over="ignore"):
            features.write(here.start, standardise(block, centre, scale, RANKING_LIMIT))
    source.note(f"Missing features: {missing:,}. The scorer learns a stand-in for each column's.")
    return names
