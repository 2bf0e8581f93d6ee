"""The report's part for the kind `sorting`."""

from dataclasses import replace

from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.document import Block, Contribution, Section
from sortsweep.report.entries import study_rows
from sortsweep.report.published import MAIN_TABLES, paper_tables
from sortsweep.report.reproduction import fills_paper_table, reproductions
from sortsweep.report.sections import architectures, examples
from sortsweep.report.sections.sorting import (
    ablations,
    attention,
    beyond,
    choosing,
    match,
    own_study,
    paper_table,
)
from sortsweep.report.sections.sorting.claims import sorting_claims

_OURS = (match, attention, beyond)  # studies of our own that have a section of their own
_FURTHER = "They do not fit the table, or it has runs that are nearer to the paper's protocol."


def contribute(campaign: Campaign) -> Contribution:
    tables = reproductions(campaign)
    sizes = architectures.sizes(campaign)
    main: list[Block] = [paper_table.HOW_TO_READ]
    ablated: list[Block] = []
    cells = []
    for number, reproduction in tables.items():
        blocks = main if number in MAIN_TABLES else ablated
        blocks.append(paper_table.table(reproduction, sizes))
        blocks += ablations.plots(reproduction)
        blocks += paper_table.curves(reproduction)
        cells += paper_table.cell_rows(reproduction)
        for study in reproduction.others:
            further = own_study.table(study, f"Further cells of Table {number}: {study.title}")
            blocks.append(replace(further, folded=further.folded or _FURTHER))
            cells += study_rows(study, study.name)

    own: list[Block] = []
    for study in campaign.of_kind("sorting"):
        if not (fills_paper_table(study) or any(part.shows(study) for part in _OURS)):
            own += [own_study.table(study), *own_study.curves(study)]
            cells += study_rows(study, _own_table(study))

    ours = [part.contribute(campaign) for part in _OURS]
    sections = [
        Section("Your studies", own),
        Section("Main results", main),
        choosing.section(campaign),
        Section("Ablations", ablated),
        *(section for part in ours for section in part.sections),
        Section("Test sequences", examples.galleries(campaign)),
    ]
    claims = [*sorting_claims(tables), *(claim for part in ours for claim in part.claims)]
    return Contribution(sections, claims, [*cells, *(cell for part in ours for cell in part.cells)])


def _own_table(study: StudyResults) -> str:
    """A study that extends a table of the paper does not add rows to that table."""
    return study.name if study.manifest.table in paper_tables() else study.manifest.table
