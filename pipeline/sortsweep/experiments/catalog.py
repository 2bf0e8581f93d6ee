"""The kinds of experiment that a study can ask for."""

from sortsweep.experiments.examples import Examples
from sortsweep.experiments.figures import Figures
from sortsweep.experiments.kind import Kind
from sortsweep.experiments.sorting import Sorting

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Sorting(),
        Examples(),
        Figures(),
    )
}
