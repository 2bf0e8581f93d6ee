"""The kinds of experiment that a study can ask for."""

from sortsweep.experiments.examples import Examples
from sortsweep.experiments.figures import Figures
from sortsweep.experiments.kind import Kind
from sortsweep.experiments.label_ranking import LabelRanking
from sortsweep.experiments.robust_regression import RobustRegression
from sortsweep.experiments.sorting import Sorting
from sortsweep.experiments.speed import Speed
from sortsweep.experiments.topk import TopK

KINDS: dict[str, Kind] = {
    kind.name: kind
    for kind in (
        Sorting(),
        Examples(),
        Figures(),
        RobustRegression(),
        LabelRanking(),
        TopK(),
        Speed(),
    )
}
