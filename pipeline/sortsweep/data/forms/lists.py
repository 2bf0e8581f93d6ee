"""The form "lists": rows of features, each with a value and the list that it belongs to.

`features`, `values` and `grades` keep the order of the source. For each split, `<split>_rows`
holds the rows of one list after another, and `<split>_lengths` the length of each list.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from itertools import permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sortsweep.data import leaks
from sortsweep.data.catalog import is_built_in
from sortsweep.data.draft import Draft, Facts, blocks
from sortsweep.data.features import read_rows
from sortsweep.data.file_types import LENGTH_SUFFIXES, data_files, format_of, parquet_parts
from sortsweep.data.formats.contents import aligned
from sortsweep.data.grades import grades_of
from sortsweep.data.places import have_order
from sortsweep.data.scaling import RANKING_LIMIT, Floats, median_and_distance, standardise
from sortsweep.data.source import Source
from sortsweep.data.splits import SPLIT_SPELLINGS, SPLIT_WORDS, SPLITS, Codes, assign, shuffled
from sortsweep.errors import UserError, quoted
from sortsweep.text import plural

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
    lengths = np.bincount(rows.lists)
    last = rows.list_names[rows.lists[-1]]
    if lengths[rows.lists[-1]] == 1 and last.lower().rstrip(":") in _TOTALS:
        source.warn(f"The last row, {quoted(last)}, is read as a list. If it is a sum, delete it.")
    try:
        grades = grades_of(rows.values, rows.lists, source)
    except UserError as error:  # a warning may name the value's origin
        raise UserError(" ".join([*source.warnings[-1:], str(error)])) from None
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
    if not is_built_in(source.name, "lists"):
        _warn_of_leaks(rows, split_of_list, names, source, draft.folder / "features.npy")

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
    # A folder of Parquet parts is one table, unless the names at its top give the splits.
    parts = parquet_parts(source.path)
    names = list(dict.fromkeys(Path(part).parts[0] for part in parts)) or names
    if len(names) == 1 and "=" not in names[0]:
        return {source.require(names[0]): None}
    chosen: dict[str, int] = {}
    for code, split in enumerate(SPLITS):
        words = set(SPLIT_SPELLINGS[split])
        found = [n for n in names if "=" not in n and words & set(re.split(r"[\W_]", n.lower()))]
        if len(found) > 1 and not parts:
            raise UserError(
                f"{source.path} has more than one {SPLIT_WORDS[split]} file: "
                f"{', '.join(found[:5])}. Keep one of them in this folder."
            )
        chosen |= dict.fromkeys(found, code)
    if parts and not chosen:
        source.note(f"The {plural(len(parts), 'Parquet file')} are read as one table.")
        return {source.path: None}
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
    codes: dict[tuple[str, int], int] = {}  # by a list's name, and the split in its file's name
    parts: list[tuple[NDArray[Any], ...]] = []
    numbered: dict[Path, set[str]] = {}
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
            part = split or block.part or 0
            lists = [codes.setdefault((block.groups[i], part), len(codes)) for i in kept.tolist()]
            splits = np.full(len(kept), split or 0, np.int8)
            if split is None and block.splits is not None:
                splits = block.splits[kept]
            np.save(file := scratch / f"{len(parts)}.npy", block.features[kept])
            waiting[file] = names
            numbered.setdefault(path, set()).update(names)
            parts.append((np.array(lists), block.values[kept], splits))
        if len(parts) == before:
            raise UserError(f"{path} has no row with a value.")
    if not any(waiting.values()):
        raise UserError(f"{source.path} has no features.")
    if formats == {"svmlight"}:
        _check_numbering(numbered)
    _check_shared_names(codes, source)
    if unlabelled:
        source.warn(f"Rows with no value: {unlabelled:,}. They are left out.")
    in_file_order, values, splits = map(np.concatenate, zip(*parts, strict=True))
    # By name, so that the order of the rows does not decide a list's split.
    ordered = sorted(codes)
    lists_of_rows = np.argsort([codes[key] for key in ordered])[in_file_order]
    return _AllRows([name for name, _ in ordered], lists_of_rows, values, splits, waiting)


def _check_numbering(features: Mapping[Path, set[str]]) -> None:
    for (one, own), (other, theirs) in permutations(features.items(), 2):
        if "0" in own and theirs == {str(int(name) + 1) for name in own}:
            raise UserError(f"{one} counts its features from 0, but {other.name} from 1.")


def _check_shared_names(lists: Collection[tuple[str, int]], source: Source) -> None:
    """Files that each number their lists from the start mean different lists by one number."""
    shared = [name for name, count in Counter(name for name, _ in lists).items() if count > 1]
    numbering_anew = {part for name, part in lists if name in ("0", "1")}
    for name, parts in ((n, [p for p in range(3) if (n, p) in lists]) for n in shared):
        if not (name.isdigit() and numbering_anew.issuperset(parts)):
            raise _in_two_splits(name, parts[:2], source)
    if shared:
        source.note("Each split numbers its lists anew, so equal numbers are different lists.")


def _in_two_splits(name: str, splits: list[int], source: Source) -> UserError:
    return UserError(
        f"{source.path}: the list {quoted(name)} has rows in the "
        f"{' and the '.join(SPLIT_WORDS[SPLITS[code]] for code in sorted(splits))} split. Put "
        "each list in one split, or give different lists different names."
    )


def _split_of_each_list(rows: _AllRows, source: Source) -> Codes:
    given = np.zeros(len(rows.list_names), np.int8)
    given[rows.lists] = rows.splits
    for row in np.flatnonzero(given[rows.lists] != rows.splits)[:1]:
        both = [rows.splits[row], given[rows.lists[row]]]
        raise _in_two_splits(rows.list_names[rows.lists[row]], both, source)
    if SPLITS.index("test") not in given:
        leaks.warn_of_dates(source, rows.list_names)
    return assign(given, shuffled(len(given)), "list", 1, source)


def _warn_of_leaks(
    rows: _AllRows, split_of_list: Codes, names: list[str], source: Source, features: Path
) -> None:
    def read(some: NDArray[np.intp]) -> Iterator[NDArray[Any]]:
        # Mapped anew for each block, so that the file's pages do not add up in memory.
        return (np.load(features, mmap_mode="r")[block] for block in blocks(some, len(names)))

    prints = np.concatenate(list(map(leaks.fingerprints, read(np.arange(len(rows.values))))))
    prints ^= rows.values.view(np.uint64)
    own = {split: split_of_list[rows.lists] == code for code, split in enumerate(SPLITS)}
    lists = {split: rows.lists[here] for split, here in own.items()}
    leaks.warn_of_copies(source, {split: prints[here] for split, here in own.items()}, lists)
    leaks.warn_of_telling_features(source, read, rows.values, names, rows.lists)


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
