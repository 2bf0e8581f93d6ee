"""Study files: read one, check it whole, and expand it into cells."""

from sortsweep.studies.loading import load_studies
from sortsweep.studies.model import Cell, Halving, Range, Search, Study, Where

__all__ = ["Cell", "Halving", "Range", "Search", "Study", "Where", "load_studies"]
