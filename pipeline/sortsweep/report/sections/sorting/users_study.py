"""The table and the figures of a user's own sorting study."""

from dataclasses import replace

from sortsweep.report.evidence.comparing import contests
from sortsweep.report.names import listed
from sortsweep.report.rendering.document import Content, Table
from sortsweep.report.results import StudyResults, telling_keys
from sortsweep.report.sections import spread
from sortsweep.report.sections.comparison import comparison_table
from sortsweep.report.sections.contribution import study_rows
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.departures import in_words


def contents(study: StudyResults) -> list[Content]:
    if not study.results:
        return []
    name, problem = f"study_{study.name}", ["task", "n"]
    keys = [key for key in telling_keys(study.results, study.manifest.axes) if key not in problem]
    departures = in_words(each for result in study.started for each in result.cell.departures)
    unlike = f"These runs cannot be compared with the paper's, as they have {listed(departures)}."
    return [
        table(study),
        *[unlike] * bool(departures and study.manifest.extends),
        *spread.figures(name, study.title, contests(study)),
        *learning_curves(
            f"curves_{name}", f"Learning curves: {study.title}", study.results, problem, keys
        ),
    ]


def table(study: StudyResults, title: str = "", remarks: str = "") -> Table:
    found = comparison_table(f"study_{study.name}", title or study.title, contests(study), remarks)
    return replace(found, data=study_rows(study))
