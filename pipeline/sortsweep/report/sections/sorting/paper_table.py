"""One of Tables 1-3 and 14-20, with our results beside the published ones."""

from collections.abc import Mapping
from dataclasses import replace

from sortsweep.report.document import Entry, Figure, Table, row
from sortsweep.report.entries import accuracy_entry, cell_row, not_run, why_not_run
from sortsweep.report.names import key_name, label, problem_name, size, value_name
from sortsweep.report.published import PaperTable, Place
from sortsweep.report.reproduction import MARGIN, Reproduction, Slot
from sortsweep.report.sections.architectures import Size
from sortsweep.report.sections.curves import learning_curves

HOW_TO_READ = (
    "A cell gives the test accuracies acc_em (acc_ew) in percent, as mean ± deviation over seeds: "
    "the share of sequences that are entirely right, and of positions that are right. A line that "
    "starts with “paper” is the published value, which we did not measure. A cell is reproduced "
    f"if both accuracies are within {MARGIN:g} point of it, or within two of our deviations if "
    "that is more; otherwise it is lower or higher. It is not comparable if its protocol was "
    "reduced, a seed diverged, only one of several seeds is done, or the paper has no value. "
    "Where few test images stand behind a cell, brackets give the 95% interval of acc_em that "
    "their number allows."
)
_ONE_SEED = "The paper ran one seed, so noise alone can make a cell lower or higher."


def table(reproduction: Reproduction, sizes: Mapping[tuple[str, str], Size]) -> Table:
    paper, slots = reproduction.table, reproduction.slots
    places, columns = paper.axes(list(slots))
    tasks = list(dict.fromkeys(slot.settings["task"] for slot in slots.values()))
    rows = [
        row(
            _row_name(paper, place),
            *(_entry(slots.get(place + column)) for column in columns),
            group=_model(place[0], tasks, sizes) if "scorer" in paper.rows else "",
        )
        for place in places
    ]
    fixed = {key: value for key, value in paper.fixed().items() if key != "n"}
    setup = f"{label(fixed, fixed)}." if "method" in fixed else ""
    caption = [setup, "Test acc_em (acc_ew).", paper.remark, _ONE_SEED if paper.seeds == 1 else ""]
    runs = (record for result in reproduction.started() for record in result.finished.values())
    if any(record.details.get("bfloat16") for record in runs):
        caption.append("Our runs include training in mixed precision, with bfloat16.")
    reasons = [slot.reason for slot in slots.values()]
    return Table(
        f"table{paper.number}",
        f"Table {paper.number}. {paper.title}",
        " ".join(filter(None, caption)),
        [key_name(paper.rows[-1]), *(_column_name(paper, column) for column in columns)],
        rows,
        folded=why_not_run(reasons) if all(s.status == "not_run" for s in slots.values()) else "",
    )


def _row_name(paper: PaperTable, place: Place) -> str:
    return value_name(paper.rows[-1], place[-1]).replace("-", "−" if paper.seeds == 1 else "-")


def _column_name(paper: PaperTable, column: Place) -> str:
    settings = dict(zip(paper.columns, column, strict=True))
    return problem_name(settings) if "task" in settings else label(settings, paper.columns)


def _model(scorer: str, tasks: list[str], sizes: Mapping[tuple[str, str], Size]) -> str:
    found = [sizes[task, scorer] for task in tasks if (task, scorer) in sizes]
    name = value_name("scorer", scorer)
    if not found:
        return name
    flops = " and ".join(size(model.flops) for model in found)
    parameters = " and ".join(size(model.parameters) for model in found)
    return f"{name} (at full width: {flops} FLOPs, {parameters} parameters)"


def _entry(slot: Slot | None) -> Entry:
    if slot is None:
        return Entry("–", faint=True)
    entry = accuracy_entry(slot.result) if slot.result else not_run(slot.reason)
    if slot.departures():
        entry = replace(entry, note=slot.reason)
    value = slot.published
    beside = [f"paper {value.acc_em:.1f} ({value.acc_ew:.1f})"] if value else []
    # An interval under the paper's value would be read as the paper's.
    details = [*entry.details[:-1], *beside, *entry.details[-1:]]
    return replace(entry, details=details, verdict=slot.agreement() or "")


def curves(reproduction: Reproduction) -> list[Figure]:
    paper = reproduction.table
    panel_keys, line_keys = list(paper.columns), list(paper.rows[::-1])
    if paper.rows == ("log10_lr",):
        panel_keys, line_keys = ["lr"], ["steepness"]
    return learning_curves(
        f"curves_table{paper.number}",
        f"Learning curves of Table {paper.number}",
        reproduction.started(),
        panel_keys,
        line_keys,
    )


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
