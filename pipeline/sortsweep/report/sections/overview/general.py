"""A table of every metric, for a study of any kind."""

from collections.abc import Sequence

from sortsweep.report.campaign import StudyResults, settings_of
from sortsweep.report.document import Contribution, Section, Table, row
from sortsweep.report.entries import fold_reason, status_entry, study_rows
from sortsweep.report.names import key_name, value_name


def contribute(studies: Sequence[StudyResults]) -> Contribution:
    sections = [Section("Other experiments", list(map(metrics_table, studies)))] if studies else []
    return Contribution(sections, cells=[cell for study in studies for cell in study_rows(study)])


def metrics_table(study: StudyResults, metrics: Sequence[str] = ()) -> Table:
    """A row for each cell, and a column for each of `metrics`, or else for all of them."""
    manifest, results = study.manifest, study.results
    metrics = metrics or list(dict.fromkeys(name for result in results for name in result.means))
    rows = [
        row(
            *(value_name(key, settings_of(result).get(key)) for key in manifest.axes),
            *map(result.text, metrics),
            result.count(),
            status_entry(result, result.status),
        )
        for result in results
    ]
    return Table(
        f"study_{study.name}",
        study.title,
        f"Mean ± deviation over {manifest.replicate}s.",
        [*map(key_name, manifest.axes), *metrics, f"{manifest.replicate.capitalize()}s", "Status"],
        rows,
        labels=len(manifest.axes),
        folded=fold_reason(results),
    )
