"""The kinds of experiment that a study can ask for."""

from sortsweep.experiments.examples.kind import Examples
from sortsweep.experiments.figures.kind import Figures
from sortsweep.experiments.kind import Kind
from sortsweep.experiments.label_ranking.kind import LabelRanking
from sortsweep.experiments.ranking.kind import RankingKind
from sortsweep.experiments.robust_regression.kind import RobustRegression
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.experiments.speed.kind import Speed
from sortsweep.experiments.topk.kind import TopK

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
        RankingKind(),
    )
}
