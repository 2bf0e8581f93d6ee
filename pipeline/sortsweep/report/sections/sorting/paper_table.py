"""One of Tables 1-3 and 14-20, with our results beside the published ones."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sortsweep.report.evidence.reproduction import MARGIN, PaperCell, Reproduction
from sortsweep.report.names import key_name, label, listed, problem_name, size, value_name
from sortsweep.report.rendering.document import Figure, Table, TableEntry
from sortsweep.report.results import grouped, runs_of
from sortsweep.report.sections.contribution import cell_row
from sortsweep.report.sections.curves import learning_curves
from sortsweep.report.sections.entries import fold_reason, score_entry
from sortsweep.report.sections.layouts import grid
from sortsweep.report.sections.sorting import protocol_notes
from sortsweep.store.departures import in_words
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult
from sortsweep.store.rows import Row

HOW_TO_READ = (
    "A cell gives the test accuracies acc_em (acc_ew) in percent, as mean ± deviation over seeds: "
    "the share of sequences that are entirely right, and of positions that are right. It links to "
    "its settings, runs and curves. A line that starts with “paper” is the published value, which "
    f"we did not measure. A cell is reproduced if both accuracies are within {MARGIN:g} point of "
    "it, or within two of our deviations if that is more; otherwise it is lower or higher. It is "
    "not judged if its protocol was reduced, a setting differs from the paper's, a seed diverged, "
    "or only one of several seeds is done."
)
_ONE_SEED = "The paper ran one seed, so noise alone can make a cell lower or higher."
_OUR_ONE_SEED = (
    "A cell with no ± has one seed, so it ranks nothing: two such cells can lie many points apart "
    "by chance."
)
_ATTENTION = (
    "Released attention is that of the paper's code, which reaches across the batch. A "
    "Transformer is judged against the published values only if it has that. The paper's text "
    "describes attention within the sequence."
)


def table(reproduction: Reproduction, models: Mapping[tuple[str, str], Record]) -> Table:
    """`models` are the measured architectures, by task and scorer."""
    paper, started = reproduction.table, reproduction.started()
    *group_keys, row_key = paper.rows
    cells = list(reproduction.cells.values())
    groups = grouped(cells, lambda cell: (*map(cell.settings.get, group_keys),))
    headings = {key: _model(found, models) if key else "" for key, found in groups.items()}
    columns = {}
    for column in paper.axes(list(reproduction.cells))[1]:
        settings = dict(zip(paper.columns, column, strict=True))
        columns[column] = (
            problem_name(settings) if "task" in settings else label(settings, settings)
        )

    def place(cell: PaperCell) -> tuple[str, list[str], str]:
        values = paper.place(cell.settings)
        name = value_name(row_key, cell.settings[row_key])
        name = name.replace("-", "−") if row_key == "log10_lr" else name
        return headings[values[: len(group_keys)]], [name], columns[values[len(paper.rows) :]]

    fixed = {key: value for key, value in paper.fixed().items() if key != "n"}
    setup = f"{label(fixed, fixed)}." if "method" in fixed else ""
    caption = [setup, "Test acc_em (acc_ew).", _comparable(started), paper.remark]
    if paper.seeds == 1:
        caption.append(_ONE_SEED)
    elif any(len(result.finished) == 1 for result in started):
        caption.append(_OUR_ONE_SEED)
    if any(record.details.get("bfloat16") for record in runs_of(started)):
        caption.append("Our runs include training in mixed precision, with bfloat16.")
    notes = protocol_notes.notes(started, ["lr"] if row_key == "log10_lr" else [])
    if any("attention" in result.cell.settings for result in started):
        notes.append(_ATTENTION)
    return Table(
        f"table{paper.number}",
        paper.title,
        " ".join(filter(None, caption)),
        [key_name(row_key), *columns.values()],
        grid(cells, columns.values(), place, lambda cell: _entry(cell, started)),
        folded=fold_reason([cell.result for cell in cells]),
        notes=notes,
        data=cell_rows(reproduction),
        number=paper.number,
    )


def _comparable(started: Sequence[CellResult]) -> str:
    small = [bool(result.cell.departures) for result in started]
    if not any(small):
        return "Our cells ran in full, and can be compared with the paper's." if small else ""
    return (
        f"{'All our cells' if all(small) else 'The cells in italics'} come from reduced runs. "
        "Compare them only with cells that were trained alike, and not with the paper's values."
    )


def _model(cells: Sequence[PaperCell], models: Mapping[tuple[str, str], Record]) -> str:
    """The heading of one scorer's rows."""
    scorer = cells[0].settings["scorer"]
    planned = [cell for cell in cells if not cell.result.cell.skipped]
    shown = [cell for cell in planned if cell.result.started] or planned
    attention = listed(filter(None, (label(c.settings, ["attention"]) for c in shown)), " or ")
    name = ", ".join(filter(None, [value_name("scorer", scorer), attention]))
    tasks = dict.fromkeys(cell.settings["task"] for cell in cells)
    if not (found := [models[task, scorer] for task in tasks if (task, scorer) in models]):
        return name
    flops, parameters = (
        " and ".join(size(model.metrics[key]) for model in found) for key in ("flops", "parameters")
    )
    return f"{name} (at full width: {flops} FLOPs, {parameters} parameters)"


def _entry(cell: PaperCell, table: Sequence[CellResult]) -> TableEntry:
    result, beside = cell.result, f"paper {cell.published.text()}" if cell.published else ""
    if not result.started:
        return score_entry(result, [beside])
    unlike = [f"It has {words}" for words in in_words(cell.departures())]
    notes = [protocol_notes.footnote(result, table), result.shortfall, *unlike]
    details = [beside, protocol_notes.detail(result, table)]
    entry = score_entry(result, details, reason=listed(filter(None, notes)))
    if not cell.judged:
        return replace(entry, small_scale=bool(result.cell.departures))
    details = list(filter(None, [*entry.details, entry.verdict]))
    return replace(entry, details=details, verdict=str(cell.agreement()))


def curves(reproduction: Reproduction) -> list[Figure]:
    paper = reproduction.table
    keys = list(paper.columns), list(dict.fromkeys([paper.rows[-1], *paper.rows, "attention"]))
    if paper.rows == ("log10_lr",):
        keys = ["lr"], ["steepness"]
    name, title = f"curves_table{paper.number}", f"Learning curves of Table {paper.number}"
    figures = learning_curves(name, title, reproduction.started(), *keys)
    return [replace(figure, folded=True) for figure in figures]


def cell_rows(reproduction: Reproduction) -> list[Row]:
    return [
        cell.settings
        | cell_row(reproduction.table.number, cell.study, cell.result)
        | {
            "reason": listed(filter(None, [cell.result.reason, *in_words(cell.departures())])),
            "verdict": cell.agreement(),
            "published_em": cell.published and cell.published.acc_em,
            "published_ew": cell.published and cell.published.acc_ew,
        }
        for cell in reproduction.cells.values()
    ]
