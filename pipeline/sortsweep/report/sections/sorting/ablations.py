"""Tables 14-19 as heat maps, and Table 20 as a plot."""

import math
from collections.abc import Mapping

from matplotlib.axes import Axes

from sortsweep.report.evidence.published import Place
from sortsweep.report.evidence.reproduction import Reproduction
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import BAD, GREY, INK, Chart, Style
from sortsweep.text import setting_text

_OURS: Style = {"color": BAD, "marker": "o"}
_THEIRS: Style = {"color": GREY, "marker": "s", "ls": "--", "mfc": "white"}
_Scores = Mapping[Place, float]


def plots(reproduction: Reproduction) -> list[Figure]:
    draw = {"log10_lr": _heat_map, "hard_weight": _weight_plot}.get(reproduction.table.rows[0])
    if not (draw and reproduction.started()):
        return []
    cells = reproduction.cells.items()
    ours = {place: cell.result.means["test_em"] for place, cell in cells if cell.result.finished}
    published = {place: cell.published.acc_em for place, cell in cells if cell.published}
    reduced = any(result.cell.departures for result in reproduction.started())
    return [draw(reproduction, ours, published, reduced)]


def _heat_map(
    reproduction: Reproduction, ours: _Scores, published: _Scores, reduced: bool
) -> Figure:
    number, (rows, columns) = (
        reproduction.table.number,
        reproduction.table.axes(list(reproduction.cells)),
    )
    chart = Chart((max(3.2, 0.4 * len(columns)), max(1.5, 0.3 * len(rows))))
    titles = ("Measured here" + ", reduced protocol" * reduced, "Published")
    panels = [chart.panel(title, x="steepness", y="log₁₀ lr") for title in titles]
    for axes, scores in zip(panels, (ours, published), strict=True):
        scale = [*scores.values()] if reduced else [*ours.values(), *published.values()]
        _shade(axes, [[scores.get(r + c, math.nan) for c in columns] for r in rows], scale or [0.0])
        axes.set_xticks(range(len(columns)), [setting_text(value) for (value,) in columns])
        axes.set_yticks(range(len(rows)), [f"{value:g}".replace("-", "−") for (value,) in rows])
    for place, cell in reproduction.cells.items():
        if cell.result.diverged:
            x, y = columns.index(place[1:]), rows.index(place[:1]) + 0.32
            panels[0].text(x, y, "diverged", size=5.5, ha="center", va="center", color=BAD)
    scales = "Each side has its own colour scale" if reduced else "Both share one colour scale"
    caption = f"Test acc_em in percent. {scales}, and a grey cell has no value."
    return chart.finish(f"heatmap_table{number}", f"Table {number} as a heat map", caption)


def _shade(axes: Axes, values: list[list[float]], scale: list[float]) -> None:
    low, span = min(scale), max(max(scale) - min(scale), 1.0)
    edges = [[index - 0.5 for index in range(len(side) + 1)] for side in (values[0], values)]
    floor = low - 0.15 * span  # so that the lowest cell is still blue
    axes.pcolormesh(*edges, values, cmap="Blues", vmin=floor, vmax=low + span, ec="white", lw=0.5)
    for y, line in enumerate(values):
        for x, value in enumerate(line):
            if not math.isnan(value):
                colour = "white" if value - low > 0.5 * span else INK
                axes.text(x, y, f"{value:.1f}", ha="center", va="center", size=7.5, color=colour)
    axes.set(facecolor="#eeeeee", ylim=(len(values) - 0.5, -0.5))
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _weight_plot(
    reproduction: Reproduction, ours: _Scores, published: _Scores, reduced: bool
) -> Figure:
    chart, cells = Chart(), reproduction.cells
    weights = sorted({weight for weight, _ in cells})
    lines = (
        ("Published", published, _THEIRS),
        ("Measured here" + ", reduced protocol" * reduced, ours, _OURS),
    )
    for n in sorted({n for (_, n), cell in cells.items() if cell.result.started}):
        axes = chart.panel(f"n = {n}", x="λ", y="test acc_em (%)")
        places = {x: (weight, n) for x, weight in enumerate(weights) if (weight, n) in cells}
        for name, scores, style in lines:
            chart.line(axes, {x: scores[p] for x, p in places.items() if p in scores}, name, style)
        for x, place in places.items():
            seeds = list(cells[place].result.values("test_em").values())
            axes.plot([x] * len(seeds), seeds, ".", color=BAD, alpha=0.35)
            if cells[place].result.diverged:
                where = axes.get_xaxis_transform()
                axes.text(x, 0.02, "diverged", transform=where, ha="center", size=6.5)
        axes.set_xticks(range(len(weights)), list(map(setting_text, weights)))
    caption = "The line joins the means, and each small dot is a seed. λ = 0 is Diffsort."
    return chart.finish("hard_weight_table20", "Table 20 as a plot", caption)
