"""A CSV file as people save it: any usual separator, a title above the header, empty rows."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from statistics import mode

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from sortsweep.data.formats import numerals
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.source import listed
from sortsweep.errors import UserError, quoted
from sortsweep.settings.values import spelling

MAX_BYTES = 4 * 2**30
MAX_COLUMNS = 10_000
BLOCK_BYTES = 2**22  # and so the longest row
_SEPARATORS = "\t;|,"  # the comma comes last, since the others' numbers may hold commas
_HEADER_WITHIN = 100  # rows


def read_sheet(path: Path, names: Sequence[str] = ()) -> Sheet:
    """Read a UTF-8 table of two or more columns. `names` tell its header from a title."""
    blocks = list(read_blocks(path, names))
    if not blocks:
        raise UserError(f"{path} has no rows under its header.")
    return replace(
        blocks[0],
        row_numbers=np.concatenate([block.row_numbers for block in blocks]),
        cells=pa.concat_tables(block.cells for block in blocks),
    )


def read_blocks(path: Path, names: Sequence[str] = ()) -> Iterator[Sheet]:
    """As `read_sheet`, a few megabytes of rows at a time."""
    if path.stat().st_size > MAX_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_BYTES >> 30} GiB for a table.")
    try:
        separator, header_row, header = _find_header(path, names)
        for cells, numbers in _numbered_rows(path, separator, header_row, len(header)):
            empty = np.arange(len(numbers))
            for column in cells.columns:
                empty = empty[numerals.are_blank(column.take(empty))] if len(empty) else empty
            kept = np.setdiff1d(np.flatnonzero(numbers > header_row), empty)
            if len(kept):
                block = Sheet(path, header, header_row, numbers[kept], cells.take(kept), separator)
                _check_quotes(block)
                yield block
    except UnicodeDecodeError:
        raise UserError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
    except (pa.ArrowInvalid, csv.Error) as error:
        cause = f"Cannot read {path} ({str(error)[:100]})."
        raise UserError(f"{cause} It must be UTF-8 text, with no quote left open.") from None


def _find_header(path: Path, names: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, number and cells of the first row with most of the names, or as wide as most.

    The libraries that guess this (DuckDB's among them) also skip data rows that do not fit.
    """
    with path.open(encoding="utf-8-sig") as file:
        lines = file.read(BLOCK_BYTES).split("\n")
    wanted, found = set(map(spelling, names)), []
    for separator in _SEPARATORS:
        filled = ((n, row) for n, row in enumerate(_split(lines, separator), 1) if row)
        rows: list[tuple[int, list[str]]] = []
        with suppress(csv.Error):  # with the wrong separator, a cell can be too long
            rows.extend(islice(filled, _HEADER_WITHIN))
        usual = 2 if wanted else mode([len(row) for _, row in reversed(rows)] or [0])
        for number, row in rows:
            matches = len(wanted.intersection(map(spelling, row))) if wanted else 1
            if len(row) >= usual >= 2 and matches:
                found.append((matches, separator, number, row))
    if not found:
        first = next(filter(None, map(str.strip, lines)), None)
        needed = f"the columns {listed(names)}" if names else "two or more columns"
        start = f"Its first line is {quoted(first)}." if first else "It is empty."
        raise UserError(f"{path} needs a header row that names {needed}. {start}")
    _, separator, number, row = max(found, key=lambda each: each[0])
    if numerals.are_numbers([cell for cell in row if cell]).all():
        raise UserError(f"{path}, row {number}: this must name the columns, but holds numbers.")
    if len(row) > MAX_COLUMNS:
        raise UserError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns.")
    return separator, number, row


def _numbered_rows(
    path: Path, separator: str, header_row: int, width: int
) -> Iterator[tuple[pa.Table, NDArray[np.intp]]]:
    """Blocks of cells, with each row's number. Short rows, which Arrow skips, are filled up."""
    schema = pa.schema((str(index), pa.string()) for index in range(width))
    skipped: deque[pa.csv.InvalidRow] = deque()

    def skip(row: pa.csv.InvalidRow) -> str:
        skipped.append(row)
        return "skip"

    reader = pa.csv.open_csv(
        path,
        pa.csv.ReadOptions(column_names=schema.names, use_threads=False, block_size=BLOCK_BYTES),
        pa.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=skip,
        ),
        pa.csv.ConvertOptions(column_types=schema),
    )
    first = 1
    for batch in chain(reader, [pa.RecordBatch.from_pylist([], schema)]):
        uneven: dict[int, dict[str, str]] = {}
        while skipped and skipped[0].number <= first + len(batch) + len(uneven):
            row = skipped.popleft()
            cells = next(_split([row.text], separator))
            if len(cells) > width and row.number > header_row:
                raise UserError(
                    f"{path}, row {row.number}: there are {len(cells)} cells under {width} "
                    f'columns. Put a cell that holds {separator!r} in "quotes".'
                )
            uneven[row.number] = dict(zip(schema.names, cells + [""] * width, strict=False))
        numbers = np.arange(len(batch) + len(uneven)) + first
        rows = pa.Table.from_batches(
            [batch, pa.RecordBatch.from_pylist([*uneven.values()], schema)]
        )
        yield rows.take(np.argsort(np.argsort(np.isin(numbers, [*uneven]), kind="stable"))), numbers
        first += len(numbers)


def _check_quotes(sheet: Sheet) -> None:
    """An unclosed quote takes in the rows after it, and those would be lost."""
    for index, column in enumerate(sheet.cells.columns):
        if pc.max(pc.binary_length(column)).as_py() > index:
            later_row = rf"[\r\n]([^\r\n]*[{sheet.separator}]){{{min(max(1, index), 20)}}}"
            for row in np.flatnonzero(pc.match_substring_regex(column, later_row))[:1]:
                raise UserError(
                    f"{sheet.path}, row {sheet.row_numbers[row]}: a cell runs on over later "
                    "rows. Is a quote left open?"
                )


def _split(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """Each row's cells, up to the last one that is filled."""
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        yield row[: max((i + 1 for i, cell in enumerate(row) if cell.strip()), default=0)]
