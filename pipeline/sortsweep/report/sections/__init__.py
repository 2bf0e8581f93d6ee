"""The part of the report that each kind of experiment writes."""

from collections.abc import Callable

from sortsweep.report.campaign import Campaign
from sortsweep.report.document import Contribution
from sortsweep.report.sections import figures, ranking, sorting
from sortsweep.report.sections.fast_sort import label_ranking, robust_regression, speed, topk

# In the order of the page. Each is called even if no study of its kind has been run, so that it
# can say so. A kind that is not listed gets `general.contribute`: a table of its metrics.
KIND_REPORTS: dict[str, Callable[[Campaign], Contribution]] = {
    "sorting": sorting.contribute,
    "ranking": ranking.contribute,
    "figures": figures.contribute,
    "robust_regression": robust_regression.contribute,
    "label_ranking": label_ranking.contribute,
    "topk": topk.contribute,
    "speed": speed.contribute,
}
