"""Data sets, from their source to checked arrays under the project's data/ folder.

Planning imports this package, so NumPy and Pillow come in only with a data set's own module.
"""

from sortsweep.data.catalog import BUILT_IN, FORMS, is_built_in
from sortsweep.data.options import parse_options
from sortsweep.data.preparation import blank, find, has_source, needs_download, prepare, why_absent
from sortsweep.data.prepared import Prepared

__all__ = [
    "BUILT_IN",
    "FORMS",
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
