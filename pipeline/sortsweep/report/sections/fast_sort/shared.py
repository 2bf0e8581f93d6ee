"""What the sections on the Fast Sort slides share."""

from collections.abc import Callable, Sequence

from sortsweep.report.evidence.claims import Claim
from sortsweep.report.rendering.document import Content, Section
from sortsweep.report.results import ProfileResults, StudyResults, telling_keys
from sortsweep.report.sections.contribution import Contribution, study_rows
from sortsweep.report.sections.entries import why_no_result
from sortsweep.store.rows import Row
from sortsweep.text import plural


def contribution(
    profile: ProfileResults,
    kind: str,
    title: str,
    contents_of: Callable[[StudyResults, str], Sequence[Content]],
    *,
    claims_of: Callable[[StudyResults | None], list[Claim]] = lambda _: [],
    rows_of: Callable[[StudyResults], list[Row]] = study_rows,
    last: Sequence[Content] = (),
) -> Contribution:
    """One section, with each study that has results and a line on whatever has none.

    Args:
        contents_of: It also gets the name from which a study's files take theirs.
        claims_of: It gets the study that is named after the kind. A user's own only get tables.
    """
    studies, contents = profile.of_kind(kind), list[Content]()
    for study in studies:
        if study.started:
            contents += contents_of(study, kind if study.name == kind else f"study_{study.name}")
        if missing := [result for result in study.results if not result.started]:
            cells = f"{len(missing):,} of the {plural(len(study.results), 'cell')} of {study.name}"
            contents.append(f"{cells}. {why_no_result(missing)}")
    return Contribution(
        [Section(title, [*(contents or [f"Not run. It comes from sweeps/{kind}.yaml."]), *last])],
        claims_of(next((study for study in studies if study.name == kind), None)),
        [row for study in studies for row in rows_of(study)],
    )


def line_keys(study: StudyResults, *without: str) -> list[str]:
    """What names a row of its table, or a line of its figure."""
    return telling_keys(study.started, (key for key in study.manifest.axes if key not in without))


def folds(study: StudyResults | None) -> int:
    """Of its cross-validation. A cell's `seeds` are its folds."""
    return max((len(result.cell.seeds) for result in study.results), default=0) if study else 0
