"""Data sets, from their source to checked arrays under the project's data/ folder.

`formats` reads files, `features` turns their rows into numbers, `forms` splits, standardises and
writes what was read, and `datasets` holds the built-in sets. Planning imports this package, so
NumPy and Pillow come in only with those.
"""

from sortsweep.data.catalog import BUILT_IN, is_built_in
from sortsweep.data.options import parse_options
from sortsweep.data.preparation import blank, find, has_source, needs_download, prepare, why_absent
from sortsweep.data.prepared import Prepared

__all__ = [
    "BUILT_IN",
    "Prepared",
    "blank",
    "find",
    "has_source",
    "is_built_in",
    "needs_download",
    "parse_options",
    "prepare",
    "why_absent",
]
