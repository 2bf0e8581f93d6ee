"""Ranking data in SVMlight files, with `qid:` or with a file of list lengths beside them."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sortsweep.data.draft import blocks
from sortsweep.data.file_types import LENGTH_SUFFIXES
from sortsweep.data.formats.contents import MAX_FEATURES, FeatureRows
from sortsweep.data.source import Source
from sortsweep.errors import UserError, quoted

_BLOCK_BYTES = 2**22  # and so the longest line
_MAX_BYTES = 16 * 2**30
_LINE = re.compile(rb"(\S++)(?:\s++qid:(?:0(?=\d))*+(\S++))?((?:\s++\d++:[^\s:]++)*+)", re.I)


def read_rows(path: Path, source: Source) -> Iterator[FeatureRows]:
    stems = dict.fromkeys([path.name, path.name.removesuffix(".gz")])
    sizes = source.look_for(*(stem + suffix for stem in stems for suffix in LENGTH_SUFFIXES))
    counted = _counted_groups(sizes) if sizes else None
    for first, lines in _lines(path):
        filled = [line for line in lines if line.partition(b"#")[0].strip()]
        try:
            values, ids, (rows, columns, entries) = _parse(filled, needs_qid=counted is None)
        except ValueError:
            raise _first_mistake(path, first, lines, needs_qid=counted is None) from None
        groups = ids if counted is None else list(islice(counted, len(values)))
        if len(groups) < len(values):
            raise UserError(f"The lengths in {sizes} add up to fewer rows than {path} has.")
        start = int(0 not in columns)  # LETOR counts features from 1, and XGBoost from 0
        names = list(map(str, range(start, columns.max(initial=0) + 1)))
        for block in blocks(np.arange(len(values)), len(names) + 1):
            some, features = slice(block[0], block[-1] + 1), np.zeros((len(block), len(names)))
            own = slice(*np.searchsorted(rows, [some.start, some.stop]))
            features[rows[own] - some.start, columns[own] - start] = entries[own]
            yield FeatureRows(names, features, groups[some], values[some], written=filled[some])
    if counted and next(counted, None):
        raise UserError(f"The lengths in {sizes} add up to more rows than {path} has.")


def _lines(path: Path) -> Iterator[tuple[int, list[bytes]]]:
    """Blocks of whole lines, each with the number of its first."""
    first = 1
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            while text := file.read(_BLOCK_BYTES):
                rest = file.readline(_BLOCK_BYTES)
                if len(rest) == _BLOCK_BYTES or file.tell() > _MAX_BYTES:
                    raise UserError(f"{path} is past the limit of 16 GiB, or of 4 MiB a line.")
                lines = (text + rest).removeprefix(codecs.BOM_UTF8).splitlines()
                yield first, lines
                first += len(lines)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is damaged: {error}.") from None


def _parse(
    lines: list[bytes], *, needs_qid: bool
) -> tuple[NDArray[np.float64], list[str], tuple[NDArray[Any], ...]]:
    """Each line's value and list, and each entry's line, feature and number.

    scikit-learn's reader refuses features out of order, and a qid of over 63 bits.
    """
    found = [_LINE.fullmatch(line.partition(b"#")[0].strip()) for line in lines]
    if not all(found):
        raise ValueError("it is not a value, a qid and pairs of a feature and a number")
    values, ids, pairs = ([line[part] for line in found if line] for part in (1, 2, 3))
    if needs_qid and None in ids:
        raise ValueError("it has no qid:, and no .query file gives the lengths of the lists")
    numbers = np.array([*values, *b"".join(pairs).replace(b":", b" ").split()], np.float64)
    if np.isinf(numbers).any():
        raise ValueError("a number is infinite")
    columns, entries = numbers[len(lines) :].reshape(-1, 2).T
    if columns.max(initial=0) > MAX_FEATURES:
        raise ValueError(f"a feature's number is past the limit of {MAX_FEATURES:,}")
    rows = np.repeat(np.arange(len(lines)), [each.count(b":") for each in pairs])
    if not np.diff(np.sort(rows * (MAX_FEATURES + 1) + columns, kind="stable")).all():
        raise ValueError("it has a feature twice")
    names = [(name or b"").decode(errors="replace") for name in ids]
    return numbers[: len(lines)], names, (rows, columns.astype(np.intp), entries)


def _first_mistake(path: Path, first: int, lines: list[bytes], *, needs_qid: bool) -> UserError:
    for number, line in enumerate(lines, first):
        try:
            _parse([line] * bool(line.partition(b"#")[0].strip()), needs_qid=needs_qid)
        except ValueError as error:
            return UserError(
                f"{path}, line {number}: {str(error)[:100].rstrip('.')}. A line must read like "
                f'"2 qid:7 1:0.5 3:12", but this is {quoted(line.decode(errors="replace"))}.'
            )
    return UserError(f"{path} is not in SVMlight's format.")


def _counted_groups(path: Path) -> Iterator[str]:
    """The name of each row's list, from a length on each line."""
    lengths = []
    for number, line in enumerate(path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if line.strip() and not (line.strip().isdigit() and len(line.strip()) < 12):
            written = quoted(line.decode(errors="replace"))
            raise UserError(f"{path}, line {number}: must be a list's length, but is {written}.")
        lengths += [int(line)] if line.strip() else []
    return chain.from_iterable(repeat(f"{path.stem} {i}", n) for i, n in enumerate(lengths, 1))
