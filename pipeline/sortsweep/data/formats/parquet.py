"""A Parquet file as tables, whose columns keep their types."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from sortsweep.data.formats.sheet import Sheet
from sortsweep.errors import UserError

_BLOCK_CELLS = 2**20


def read_blocks(path: Path) -> Iterator[Sheet]:
    """A few megabytes of rows at a time. The first row is number 1."""
    first = 1
    try:
        with pa.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
            # pandas stores its row numbers under such a name.
            header = [n for n in file.schema_arrow.names if not n.startswith("__index_level_")]
            size = _BLOCK_CELLS // max(len(header), 1) + 1
            for batch in file.iter_batches(size, columns=header, use_threads=False):
                cells = pa.table(list(map(_plain, batch.columns)), header)
                yield Sheet(path, header, 0, np.arange(len(batch)) + first, cells)
                first += len(batch)
    except (pa.ArrowException, OSError) as error:
        raise UserError(f"{path} is damaged, or is not Parquet: {str(error)[:100]}") from None


def _plain(cells: pa.Array) -> pa.Array:
    """Categories as their values, and every type of text as one."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = pa.types.is_large_string(cells.type) or pa.types.is_string_view(cells.type)
    return cells.cast(pa.string()) if is_text else cells
