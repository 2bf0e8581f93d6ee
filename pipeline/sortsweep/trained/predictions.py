"""A file of ranking data as CSV, with each row's score and its rank within its list."""

import csv
import io
import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortsweep.data.features import read_rows
from sortsweep.data.formats.contents import FeatureRows, aligned
from sortsweep.data.formats.numerals import are_numbers
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.places import places
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError
from sortsweep.settings.values import Settings

log = logging.getLogger(__name__)
Score = Callable[[NDArray[np.float64]], NDArray[np.float32]]


def predictions(
    path: Path, score: Score, facts: Mapping[str, Any], options: Settings
) -> Iterator[str]:
    """The CSV, a block at a time. The file is checked and scored whole before the first.

    Args:
        facts, options: Those of the data set that was trained on.
    """
    if not path.is_file():
        raise UserError(f"{path} is not a file.")
    group = options.get("group_column") or facts.get("group_column")
    kept = {"group_column": group, "decimal": options.get("decimal")}
    source = Source(path.name, "local", path, {key: x for key, x in kept.items() if x})
    names = facts["feature_names"]

    codes: dict[str, int] = {}
    lists, parts = [], []
    for block in read_rows(path, source, names, labelled=False):
        if not isinstance(block.written, Sheet):
            _check_numbered(path, block, names, source)
        parts.append(score(aligned(block.features, block.names, names)))
        lists += [codes.setdefault(name, len(codes)) for name in block.groups]
    if not parts:
        raise UserError(f"{path} has no rows.")
    for warning in source.warnings:
        log.warning("Warning about %s: %s", path, warning)
    scores = np.concatenate(parts)
    ranks = places(-scores, np.array(lists))[0] + 1  # equal scores share the best of their ranks
    return _csv(read_rows(path, source, names, labelled=False), scores, ranks)


def _check_numbered(path: Path, block: FeatureRows, names: list[str], source: Source) -> None:
    if not all(map(str.isdigit, names)):
        raise UserError(f"{path} has no names for its columns. Give a table with {listed(names)}.")
    if block.written is None and len(block.names) != len(names):  # an array leaves none out
        raise UserError(f"{path} has {len(block.names):,} features, and not {len(names):,}.")
    if unknown := sorted(set(block.names) - set(names), key=int):
        source.warn(f"Features that training never saw are left out: {listed(unknown)}.")


def _csv(blocks: Iterator[FeatureRows], scores: NDArray[Any], ranks: NDArray[Any]) -> Iterator[str]:
    first = 0
    for sheet in map(_as_sheet, blocks):
        here, text = slice(first, first + len(sheet)), io.StringIO()
        mark = "," if sheet.decimal == "comma" else "."
        written = [score.replace(".", mark) for score in scores[here].astype(str).tolist()]
        writer = csv.writer(text, delimiter=sheet.separator, lineterminator="\n")
        if first == 0:
            added = [_unused_name(name, sheet.columns) for name in ("score", "rank")]
            writer.writerow(_inert(pa.chunked_array([[*sheet.header, *added]])))
        columns = map(_inert, sheet.cells.columns)
        writer.writerows(zip(*columns, written, ranks[here].tolist(), strict=True))
        yield text.getvalue()
        first = here.stop


def _as_sheet(block: FeatureRows) -> Sheet:
    """A row of an array is written as in SVMlight."""
    if isinstance(block.written, Sheet):
        return block.written
    rows = [line.decode(errors="replace") for line in block.written or []] or [
        " ".join(f"{name}:{x!r}" for name, x in zip(block.names, row, strict=True) if x)
        for row in block.features.tolist()
    ]
    cells = pa.table({"qid": block.groups, "row": rows})
    return Sheet(Path(), cells.column_names, 0, np.arange(len(rows)), cells)


def _unused_name(name: str, columns: list[str]) -> str:
    return _unused_name(f"predicted_{name}", columns) if name in columns else name


def _inert(cells: pa.ChunkedArray) -> list[Any]:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    texts: list[Any] = cells.to_pylist()
    if cells.type == pa.string():
        starts = pc.match_substring_regex(cells.fill_null(""), r"^[-=+@\t\r].")
        rows = np.flatnonzero(starts)
        for row in rows[~are_numbers([texts[row] for row in rows])]:
            texts[row] = f"'{texts[row]}"
    return texts
