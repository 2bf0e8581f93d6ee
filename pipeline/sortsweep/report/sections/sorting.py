"""The report's part for the kind `sorting`."""

from sortsweep.report.campaign import Campaign, Study
from sortsweep.report.document import Block, Contribution, Section
from sortsweep.report.entries import study_rows
from sortsweep.report.published import paper_tables
from sortsweep.report.reproduction import fills_paper_table, reproductions
from sortsweep.report.sections import ablations, architectures, examples, own_study, paper_table
from sortsweep.report.sections.sorting_claims import sorting_claims


def contribute(campaign: Campaign) -> Contribution:
    tables = reproductions(campaign)
    sizes = architectures.sizes(campaign)
    main: list[Block] = [paper_table.HOW_TO_READ]
    ablated: list[Block] = []
    cells = []
    for number, reproduction in tables.items():
        blocks = main if number in ("1", "2", "3") else ablated
        blocks.append(paper_table.table(reproduction, sizes))
        blocks += ablations.plots(reproduction)
        blocks += paper_table.curves(reproduction)
        cells += paper_table.cell_rows(reproduction)
        for study in reproduction.others:
            blocks.append(own_study.table(study, f"Further cells of {study.name}"))
            cells += study_rows(study)

    own: list[Block] = []
    for study in campaign.of_kind("sorting"):
        if not fills_paper_table(study):
            own += [own_study.table(study), *own_study.curves(study)]
            cells += study_rows(study, _own_table(study))

    sections = [
        Section("Your studies", own),
        Section("Main results", main),
        Section("Ablations", ablated),
        Section("Test sequences", examples.galleries(campaign)),
    ]
    return Contribution(sections, sorting_claims(tables), cells)


def _own_table(study: Study) -> str:
    """A study that extends a table of the paper does not add rows to that table."""
    return study.name if study.manifest.table in paper_tables() else study.manifest.table
