"""One of Tables 1-3 and 14-20, with our results beside the published ones."""

from collections.abc import Mapping
from dataclasses import replace

from sortsweep.report.document import Entry, Figure, Table, row
from sortsweep.report.entries import accuracy_entry, cell_row, not_run, why_not_run, why_unchecked
from sortsweep.report.names import key_name, label, listed, problem_name, size, value_name
from sortsweep.report.published import WITHIN, PaperTable, Place
from sortsweep.report.recipes import Recipe
from sortsweep.report.reproduction import MARGIN, Reproduction, Slot
from sortsweep.report.sections.architectures import Size
from sortsweep.report.sections.curves import learning_curves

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
_ATTENTION = (
    "Released attention is that of the paper's code, which reaches across the batch. A "
    "Transformer is judged against the published values only if it has that. The paper's text "
    "describes attention within the sequence."
)


def table(reproduction: Reproduction, sizes: Mapping[tuple[str, str], Size]) -> Table:
    paper, slots = reproduction.table, reproduction.slots
    places, columns = paper.axes(list(slots))
    tasks = list(dict.fromkeys(slot.settings["task"] for slot in slots.values()))
    recipe = Recipe(reproduction.started())
    rows = [
        row(
            _row_name(paper, place),
            *(_entry(slots.get(place + column), recipe) for column in columns),
            group=_model(place[0], reproduction, tasks, sizes) if "scorer" in paper.rows else "",
        )
        for place in places
    ]
    fixed = {key: value for key, value in paper.fixed().items() if key != "n"}
    setup = f"{label(fixed, fixed)}." if "method" in fixed else ""
    caption = [setup, "Test acc_em (acc_ew).", paper.remark, _ONE_SEED if paper.seeds == 1 else ""]
    runs = (record for result in reproduction.started() for record in result.finished.values())
    if any(record.details.get("bfloat16") for record in runs):
        caption.append("Our runs include training in mixed precision, with bfloat16.")
    notes = recipe.notes(["lr"] if "log10_lr" in paper.rows else [])
    if any("attention" in result.cell.settings for result in reproduction.started()):
        notes.append(_ATTENTION)
    reasons = [slot.reason for slot in slots.values()]
    return Table(
        f"table{paper.number}",
        f"Table {paper.number}. {paper.title}",
        " ".join(filter(None, caption)),
        [key_name(paper.rows[-1]), *(_column_name(paper, column) for column in columns)],
        rows,
        folded=why_not_run(reasons) if all(s.status == "not_run" for s in slots.values()) else "",
        notes=notes,
        data=cell_rows(reproduction),
    )


def _row_name(paper: PaperTable, place: Place) -> str:
    return value_name(paper.rows[-1], place[-1]).replace("-", "−" if paper.seeds == 1 else "-")


def _column_name(paper: PaperTable, column: Place) -> str:
    settings = dict(zip(paper.columns, column, strict=True))
    return problem_name(settings) if "task" in settings else label(settings, paper.columns)


def _model(
    rows: str, reproduction: Reproduction, tasks: list[str], sizes: Mapping[tuple[str, str], Size]
) -> str:
    scorer = rows.removesuffix(WITHIN)
    slots = [slot for place, slot in reproduction.slots.items() if place[0] == rows]
    kinds = [s.settings.get("attention") for s in [s for s in slots if s.started] or slots]
    attention = listed((value_name("attention", kind) for kind in kinds if kind), " or ")
    found = [sizes[task, scorer] for task in tasks if (task, scorer) in sizes]
    name = ", ".join(filter(None, [value_name("scorer", scorer), attention]))
    if not found:
        return name
    flops = " and ".join(size(model.flops) for model in found)
    parameters = " and ".join(size(model.parameters) for model in found)
    return f"{name} (at full width: {flops} FLOPs, {parameters} parameters)"


def _entry(slot: Slot | None, recipe: Recipe) -> Entry:
    if slot is None:
        return Entry("–", faint=True)
    result, value = slot.result, slot.published
    beside = [f"paper {value.acc_em:.1f} ({value.acc_ew:.1f})"] if value else []
    entry = accuracy_entry(result) if result else not_run(slot.reason)
    if not (result and result.started):
        return replace(entry, details=beside)
    # An interval under the paper's value would be read as the paper's.
    details = [*entry.details[:-1], *beside, recipe.detail(result), entry.verdict * slot.judged]
    shortfall = result.reason.removesuffix("; ".join(result.cell.reductions)).removesuffix("; ")
    notes = [recipe.footnote(result), shortfall, *slot.departures(), why_unchecked(result)]
    return replace(
        entry,
        details=list(filter(None, details)),
        verdict=str(slot.agreement()) if slot.judged else entry.verdict,
        note=listed(filter(None, notes)),
    )


def curves(reproduction: Reproduction) -> list[Figure]:
    paper = reproduction.table
    panel_keys, line_keys = list(paper.columns), [*paper.rows[::-1], "attention"]
    if paper.rows == ("log10_lr",):
        panel_keys, line_keys = ["lr"], ["steepness"]
    figures = learning_curves(
        f"curves_table{paper.number}",
        f"Learning curves of Table {paper.number}",
        reproduction.started(),
        panel_keys,
        line_keys,
    )
    return [replace(figure, folded=True) for figure in figures]


def cell_rows(reproduction: Reproduction) -> list[dict[str, object]]:
    rows, number = [], reproduction.table.number
    for slot in reproduction.slots.values():
        ours = cell_row(number, slot.study or "", slot.result) if slot.result else {"seeds": 0}
        rows.append(
            slot.settings
            | ours
            | {
                "table": number,
                "status": slot.status,
                "reason": slot.reason,
                "verdict": slot.agreement(),
                "published_em": slot.published and slot.published.acc_em,
                "published_ew": slot.published and slot.published.acc_ew,
            }
        )
    return rows
