"""Whether it matters that the paper's released Transformer attends across the batch."""

from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.claims import Comparison, accuracy_test, judge
from sortsweep.report.document import Block, Contribution, Entry, Section, Table, row
from sortsweep.report.entries import accuracy_entry, fold_reason, study_rows
from sortsweep.report.names import IDENTITY, label, problem_name
from sortsweep.report.published import published_values
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.results import CellResult

TABLE = "attention"  # as a study names it under `table`

_KINDS = {"within": "Within the sequence", "released": "Across the batch"}
_INTRODUCTION = (
    "By the paper's text a tile attends to the other tiles of its image. In its released code it "
    "attends to tiles of the other images in the batch, and never to its own. We do not know which "
    "of the two gave the published table."
)
_TEST = accuracy_test(
    "claim_attention",
    "Attending within the sequence beats the released code's attention",
    "ours",
    "Test acc_em with attention within the sequence, less that with attention across the batch",
)


def shows(study: StudyResults) -> bool:
    """One that has gained other axes gets the table of any other study."""
    manifest = study.manifest
    is_plain = "attention" in manifest.axes and set(manifest.axes) <= {*IDENTITY, "attention"}
    attends = all(cell.settings.get("attention") in _KINDS for cell in manifest.cells)
    return manifest.table == TABLE and not manifest.extends and is_plain and attends


def contribute(campaign: Campaign) -> Contribution:
    blocks: list[Block] = []
    comparisons, cells = [], []
    for study in filter(shows, campaign.of_kind("sorting")):
        pairs: dict[str, dict[str, CellResult]] = {}
        for result in study.results:
            settings = result.cell.settings
            name = f"{problem_name(settings)} · {label(settings, ['method', 'scorer'])}"
            pairs.setdefault(name, {})[settings["attention"]] = result
        blocks.append(_table(study, pairs))
        title = f"Learning curves: {study.title}"
        panels = ["task", "n", "method"]
        blocks += learning_curves(f"curves_{study.name}", title, study.results, panels, [TABLE])
        cells += study_rows(study)
        for name, pair in pairs.items():
            if len([result for result in pair.values() if result.started]) == 2:
                length = label(pair["within"].cell.settings, ["n"])
                contrast = [(1, pair["within"]), (-1, pair["released"])]
                comparisons.append(Comparison(name, {length: contrast}))
    if not blocks:
        return Contribution()
    section = Section("What the Transformer attends to", [_INTRODUCTION, *blocks])
    return Contribution([section], [judge(_TEST, comparisons)], cells)


def _table(study: StudyResults, pairs: dict[str, dict[str, CellResult]]) -> Table:
    rows = [
        row(
            name,
            *(accuracy_entry(pair[k]) if k in pair else Entry("–", faint=True) for k in _KINDS),
            _published(next(iter(pair.values()))),
        )
        for name, pair in pairs.items()
    ]
    return Table(
        f"study_{study.name}",
        study.manifest.title,
        "Test acc_em (acc_ew) in percent, as mean ± deviation over seeds. The last column is the "
        "published value, which we did not measure.",
        ["Task", *_KINDS.values(), "The paper"],
        rows,
        folded=fold_reason(study.results),
    )


def _published(result: CellResult) -> str:
    identity = {key: result.cell.settings[key] for key in IDENTITY} | {"attention": "released"}
    found = next((value for value in published_values() if value.settings == identity), None)
    return f"{found.acc_em:.1f} ({found.acc_ew:.1f})" if found else "–"
