"""The report's part for the kind `sorting`."""

from dataclasses import replace

from sortsweep.report.evidence.paper_claims import paper_claims
from sortsweep.report.evidence.published import MAIN_TABLES
from sortsweep.report.evidence.reproduction import fills_paper_table, reproductions
from sortsweep.report.names import listed
from sortsweep.report.rendering.document import Content, Section
from sortsweep.report.results import ProfileResults
from sortsweep.report.sections.contribution import Contribution, combined, study_rows
from sortsweep.report.sections.figures import architectures, examples
from sortsweep.report.sections.sorting import (
    ablations,
    our_studies,
    paper_table,
    sorters,
    users_study,
)
from sortsweep.store.departures import in_words

_FURTHER = "They do not fit the table, or its own runs are tuned or nearer to the paper's protocol."


def contribute(profile: ProfileResults) -> Contribution:
    galleries = Contribution([Section("Test sequences", examples.galleries(profile))])
    if profile.reruns_the_papers:
        return combined(_with_the_paper(profile), galleries)
    studies = profile.of_kind("sorting")
    sections = [Section(study.title, users_study.contents(study)) for study in studies]
    return combined(Contribution(sections, cells=study_rows(*studies)), galleries)


def _with_the_paper(profile: ProfileResults) -> Contribution:
    tables, models = reproductions(profile), architectures.of_the_paper(profile)
    main: list[Content] = [paper_table.HOW_TO_READ]
    ablated: list[Content] = []
    cells = []
    for number, reproduction in tables.items():
        contents = main if number in MAIN_TABLES else ablated
        contents.append(paper_table.table(reproduction, models))
        contents += [*ablations.plots(reproduction), *paper_table.curves(reproduction)]
        cells += [*paper_table.cell_rows(reproduction), *study_rows(*reproduction.others)]
        for study in reproduction.others:
            departures = in_words(each for r in study.started for each in r.cell.departures)
            reduced = f"Reduced: {listed(departures)}." if departures else ""
            title = f"Further cells of Table {number}: {study.title}"
            further = users_study.table(study, title, reduced)
            contents.append(replace(further, folded=further.folded or _FURTHER))

    papers = list(filter(fills_paper_table, profile.of_kind("sorting")))
    others = [study for study in profile.of_kind("sorting") if not fills_paper_table(study)]
    users = [study for study in others if not our_studies.is_ours(study)]
    sections = [
        Section("Your studies", [c for s in users for c in users_study.contents(s)], is_main=True),
        Section("The paper's main tables", main, is_main=True),
        sorters.section(profile),
        Section("The paper's ablations", ablated),
    ]
    return combined(
        Contribution(sections, paper_claims(tables), [*cells, *study_rows(*users)]),
        our_studies.contribute(list(filter(our_studies.is_ours, others)), papers),
    )
