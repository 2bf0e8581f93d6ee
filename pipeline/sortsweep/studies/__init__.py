"""Study files: read one, check it whole, and expand it into cells."""

from sortsweep.studies.loading import load_studies, load_study
from sortsweep.studies.model import EVERYTHING, Cell, Halving, Range, Search, Study, Where

__all__ = [
    "EVERYTHING",
    "Cell",
    "Halving",
    "Range",
    "Search",
    "Study",
    "Where",
    "load_studies",
    "load_study",
]
