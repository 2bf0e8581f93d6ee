"""A Parquet file as tables, whose columns keep their types."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from sortsweep.data.file_types import parquet_parts
from sortsweep.data.formats.sheet import Sheet
from sortsweep.data.source import Source, listed
from sortsweep.errors import UserError

_BLOCK_CELLS = 2**20
_NULL = "__HIVE_DEFAULT_PARTITION__"


def read_blocks(path: Path, source: Source) -> Iterator[Sheet]:
    """A few megabytes of rows at a time, from a file or a folder of parts."""
    header = None
    for sheet in _read_parts(path, source) if path.is_dir() else _read_file(path, {}):
        header = header or sheet.header
        if odd := sorted(set(header).symmetric_difference(sheet.header)):
            raise UserError(
                f"{sheet.path} differs from the first part in its columns: {listed(odd)}."
            )
        if sheet.header != header:
            sheet = replace(sheet, header=header, cells=sheet.cells.select(header))
        yield sheet


def _read_parts(folder: Path, source: Source) -> Iterator[Sheet]:
    for part in map(Path, parquet_parts(folder)):
        for name in (part, *part.parents):  # a folder's stamp shows that a part was added
            source.look_for(os.path.relpath(folder / name, source.folder))
        # A partitioned table keeps some columns in its folders' names, as in query=7/.
        named = (unquote(name).split("=", 1) for name in part.parent.parts if "=" in name)
        yield from _read_file(folder / part, {key: x.replace(_NULL, "") for key, x in named})


def _read_file(path: Path, constant: dict[str, str]) -> Iterator[Sheet]:
    first = 1
    try:
        with pa.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            # pandas stores its row numbers under such a name.
            header = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            size = _BLOCK_CELLS // max(len(header), 1) + 1
            for batch in file.iter_batches(size, columns=header, use_threads=False):
                added = {
                    k: pa.repeat(x, len(batch)) for k, x in constant.items() if k not in header
                }
                cells = pa.table([*map(_plain, batch.columns), *added.values()], [*header, *added])
                yield Sheet(path, cells.column_names, 0, np.arange(len(batch)) + first, cells)
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is damaged, or is not Parquet: {str(error)[:100]}") from None


def _plain(cells: pa.Array) -> pa.Array:
    """Categories as their values, and every type of text as one."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text else cells
