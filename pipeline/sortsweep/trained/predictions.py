"""A file of ranking data as CSV, with each row's score and its rank within its list."""

import csv
import io
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from sortsweep.data.features import read_rows
from sortsweep.data.file_types import parquet_parts
from sortsweep.data.formats.contents import FeatureRows, aligned
from sortsweep.data.formats.numerals import are_numbers
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.places import places
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError
from sortsweep.settings.values import Settings
from sortsweep.trained.raw import RawScorer

log = logging.getLogger(__name__)


def predictions(path: Path, scorer: RawScorer, options: Settings, as_tsv: bool) -> Iterator[str]:
    """The CSV, a block at a time. The file is checked and scored whole before the first.

    Args:
        options: Those of the data set that was trained on.
    """
    if not (path.is_file() or (path.is_dir() and parquet_parts(path))):
        raise UserError(f"{path} is not a file, or a folder of Parquet files.")
    kept = {key: options[key] for key in ("group_column", "decimal") if options.get(key)}
    source, names = Source(path.name, "local", path, kept), scorer.inputs.feature_names or []

    codes: dict[str, int] = {}
    lists, parts, numbered, is_filled = [], [], set(), np.zeros(len(names), bool)
    for block in read_rows(path, source, names, labelled=False):
        if scorer.inputs.has_named_columns and not isinstance(block.written, Sheet):
            raise UserError(
                f"{path} has no names for its columns. Give a table with {listed(names)}."
            )
        features = block.features  # a table's are matched by name, and an array's by place
        if isinstance(block.written, list):
            features = aligned(features, block.names, names)
            numbered |= set(block.names)
        elif features.shape[1] != len(names):
            raise UserError(f"{path} has {features.shape[1]:,} features, and not {len(names):,}.")
        is_filled |= ~np.isnan(features).all(axis=0)
        parts.append(scorer.predict(features))
        lists += [codes.setdefault(name, len(codes)) for name in block.groups]
    if not parts:
        raise UserError(f"{path} has no rows.")
    _check_numbering(path, numbered, names, source)
    if empty := [name for name, filled in zip(names, is_filled, strict=True) if not filled]:
        source.warn(f"These features are empty in every row, which spoils scores: {listed(empty)}.")
    for warning in source.warnings:
        log.warning("Warning about %s: %s", path, warning)
    scores = np.concatenate(parts)
    ranks = places(-scores, np.array(lists))[0] + 1  # equal scores share the best of their ranks
    return _csv(read_rows(path, source, names, labelled=False), scores, ranks, as_tsv)


def _check_numbering(path: Path, numbered: set[str], names: list[str], source: Source) -> None:
    """Of SVMlight's features. A file that counts from the other start shifts every column."""
    if numbered and ("0" in numbered) != ("0" in names):
        raise UserError(
            f"{path} counts its features from {int('0' not in numbered)}, but the model's data "
            f"from {names[0]}. Renumber them"
            + (", or if feature 0 is only absent, add 0:0 to a line." if "0" in names else ".")
        )
    if unknown := sorted(numbered - set(names), key=int):
        source.warn(f"Features that training never saw are left out: {listed(unknown)}.")


def _csv(
    blocks: Iterator[FeatureRows], scores: NDArray[Any], ranks: NDArray[Any], as_tsv: bool
) -> Iterator[str]:
    first = 0
    for sheet in map(_as_sheet, blocks):
        here, text = slice(first, first + len(sheet)), io.StringIO()
        mark = "," if sheet.decimal == "comma" else "."
        written = [score.replace(".", mark) for score in scores[here].astype(str).tolist()]
        writer = csv.writer(
            text, delimiter="\t" if as_tsv else sheet.separator, lineterminator="\n"
        )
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
