"""The part of the report that each kind of experiment writes."""

from collections.abc import Callable

from sortsweep.report.rendering.document import Section
from sortsweep.report.results import ProfileResults
from sortsweep.report.sections import figures, ranking, sorting
from sortsweep.report.sections.contribution import Contribution, combined, study_rows
from sortsweep.report.sections.fast_sort import label_ranking, robust_regression, speed, topk
from sortsweep.report.sections.layouts import metrics_table

# In the order of the page. In a report on the papers each is called even if no study of its kind
# has been run, so that it can say so. A kind that is not listed gets a table of its metrics.
KIND_REPORTS: dict[str, Callable[[ProfileResults], Contribution]] = {
    "sorting": sorting.contribute,
    "ranking": ranking.contribute,
    "figures": figures.contribute,
    "robust_regression": robust_regression.contribute,
    "label_ranking": label_ranking.contribute,
    "topk": topk.contribute,
    "speed": speed.contribute,
}


def of_every_kind(profile: ProfileResults) -> Contribution:
    others = [study for study in profile.studies if study.manifest.kind not in KIND_REPORTS]
    section = Section("Other experiments", list(map(metrics_table, others)))
    kinds = [kind for kind in KIND_REPORTS if profile.reruns_the_papers or profile.of_kind(kind)]
    parts = [KIND_REPORTS[kind](profile) for kind in kinds]
    return combined(*parts, Contribution([section], cells=study_rows(*others)))
