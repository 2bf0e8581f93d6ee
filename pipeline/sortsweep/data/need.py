"""What a run asks of the data sets."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class DataNeed:
    """A data set by its name in params.yaml, and the form that it is read in."""

    name: str
    form: str  # items, regression, label_ranking or lists
    attachment: Path | None = None  # a file that travels to the trial among the arrays
    fold: int | None = None  # of a data set with standard folds, each of which is prepared apart
