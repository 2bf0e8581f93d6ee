"""Tables 14-19 as heat maps, and Table 20 as a plot."""

import math
from typing import Any

from matplotlib.axes import Axes

from sortsweep.report import plotting
from sortsweep.report.document import Figure
from sortsweep.report.published import Place
from sortsweep.report.reproduction import Reproduction, Slot
from sortsweep.text import setting_text

_OURS: dict[str, Any] = {"color": plotting.BAD, "marker": "o"}
_THEIRS: dict[str, Any] = {"color": plotting.GREY, "marker": "s", "ls": "--", "mfc": "white"}


def plots(reproduction: Reproduction) -> list[Figure]:
    draw = {"log10_lr": _heat_map, "hard_weight": _weight_plot}.get(reproduction.table.rows[0])
    return [draw(reproduction)] if draw and reproduction.started() else []


def _ours(slot: Slot | None) -> float:
    return slot.result.means.get("test_em", math.nan) if slot and slot.result else math.nan


def _published(slot: Slot | None) -> float:
    return slot.published.acc_em if slot and slot.published else math.nan


def _diverged(slot: Slot | None) -> bool:
    return bool(slot and slot.result and slot.result.diverged)


def _is_reduced(reproduction: Reproduction) -> bool:
    return any(result.cell.reductions for result in reproduction.started())


def _heat_map(reproduction: Reproduction) -> Figure:
    paper, reduced = reproduction.table, _is_reduced(reproduction)
    rows, columns = paper.axes(list(reproduction.slots))
    slots = [[reproduction.slots.get(row + column) for column in columns] for row in rows]
    ours = [list(map(_ours, line)) for line in slots]
    published = [list(map(_published, line)) for line in slots]
    size = (max(3.2, 0.4 * len(columns)), max(1.5, 0.3 * len(rows)))
    canvas, (left, right) = plotting.panels(2, size=size)

    _shade(left, ours, ours if reduced else ours + published, rows, columns)
    _shade(right, published, published if reduced else ours + published, rows, columns)
    for y, line in enumerate(slots):
        for x in (x for x, slot in enumerate(line) if _diverged(slot)):
            left.text(
                x, y + 0.32, "diverged", size=5.5, ha="center", va="center", color=plotting.BAD
            )
    left.set_title("Measured here" + (", reduced protocol" if reduced else ""))
    right.set_title("Published")
    scale = "Each side has its own colour scale" if reduced else "Both share one colour scale"
    return plotting.finish(
        canvas,
        f"heatmap_table{paper.number}",
        f"Table {paper.number} as a heat map",
        f"Test acc_em in percent. {scale}, and a grey cell has no value.",
    )


def _shade(
    axes: Axes,
    values: list[list[float]],
    scale: list[list[float]],
    rows: list[Place],
    columns: list[Place],
) -> None:
    known = [value for line in scale for value in line if not math.isnan(value)] or [0.0]
    low, span = min(known), max(max(known) - min(known), 1.0)
    axes.set_facecolor("#eeeeee")
    edges = [[index - 0.5 for index in range(len(side) + 1)] for side in (columns, rows)]
    floor = low - 0.15 * span  # so that the lowest cell is still blue
    axes.pcolormesh(*edges, values, cmap="Blues", vmin=floor, vmax=low + span, ec="white", lw=0.5)
    for y, line in enumerate(values):
        for x, value in enumerate(line):
            if not math.isnan(value):
                colour = "white" if value - low > 0.5 * span else plotting.INK
                axes.text(x, y, f"{value:.1f}", ha="center", va="center", size=7.5, color=colour)
    axes.set_xticks(range(len(columns)), [setting_text(value) for (value,) in columns])
    axes.set_yticks(range(len(rows)), [f"{value:g}".replace("-", "−") for (value,) in rows])
    axes.set(xlabel="steepness", ylabel="log₁₀ lr", ylim=(len(rows) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _weight_plot(reproduction: Reproduction) -> Figure:
    rows, columns = reproduction.table.axes(list(reproduction.slots))
    weights = rows[::-1]
    by_length = {n: [reproduction.slots.get((*w, n)) for w in weights] for (n,) in columns}
    lengths = {n: slots for n, slots in by_length.items() if any(s and s.started for s in slots)}
    here = "Measured here" + (", reduced protocol" if _is_reduced(reproduction) else "")
    canvas, panels = plotting.panels(
        len(lengths),
        size=(4.6, 2.2) if len(lengths) == 1 else (2.6, 1.7),
        legend=[plotting.legend_key(here, **_OURS), plotting.legend_key("Published", **_THEIRS)],
    )
    for axes, (n, slots) in zip(panels, lengths.items(), strict=True):
        axes.plot(range(len(slots)), list(map(_published, slots)), **_THEIRS)
        means = {x: _ours(slot) for x, slot in enumerate(slots) if not math.isnan(_ours(slot))}
        axes.plot(list(means), list(means.values()), **_OURS)
        for x, slot in enumerate(slots):
            seeds = list(slot.result.values("test_em").values()) if slot and slot.result else []
            axes.plot([x] * len(seeds), seeds, ".", color=plotting.BAD, alpha=0.35)
            if _diverged(slot):
                where = axes.get_xaxis_transform()
                axes.text(x, 0.02, "diverged", transform=where, ha="center", size=6.5)
        axes.set_xticks(range(len(weights)), [setting_text(weight) for (weight,) in weights])
        axes.set(title=f"n = {n}", xlabel="λ", ylabel="test acc_em (%)")
    caption = "The line joins the means, and each small dot is a seed. λ = 0 is Diffsort."
    return plotting.finish(canvas, "hard_weight_table20", "Table 20 as a plot", caption)
