"""The picture of our values against the published ones."""

from collections.abc import Sequence

from matplotlib.axes import Axes

from sortsweep.report.evidence.learning import NOT_LEARNED, has_learned
from sortsweep.report.evidence.reproduction import MARGIN, PaperCell
from sortsweep.report.names import is_fragments, problem_name
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import BAD, BLUE, DOT, GOOD, GREY, INK, Chart, Style
from sortsweep.report.results import grouped
from sortsweep.text import plural

_DOT = DOT | {"markersize": 4.5, "mew": 0.7}
_STYLES: dict[str, Style] = {
    "not judged": _DOT | {"color": GREY, "mfc": "none", "markersize": 3},
    NOT_LEARNED: _DOT | {"color": GREY, "marker": "x", "markersize": 3},
    "reproduced": _DOT | {"color": GOOD},
    "lower": _DOT | {"color": BAD, "marker": "v"},
    "higher": _DOT | {"color": BLUE, "marker": "^"},
}


def _outcome(cell: PaperCell) -> str:
    unjudged = NOT_LEARNED if has_learned(cell.result) is False else "not judged"
    return str(cell.agreement()) if cell.judged else unjudged


def agreement_plot(cells: Sequence[PaperCell]) -> Figure | None:
    """Of the cells that have both a published value and one of ours."""
    outcomes = grouped((cell for cell in cells if cell.result.finished), _outcome)
    if not outcomes:
        return None
    judged = [cell for cell in cells if cell.judged]
    chart = Chart((2.6, 1.45 if judged else 2.6))
    axes = chart.panel("Every cell with both values", x="published acc_em (%)", y="ours (%)")
    axes.plot([0, 100], [0, 100], color=INK, linewidth=0.6)
    for name in filter(outcomes.get, _STYLES):
        theirs = [cell.published.acc_em for cell in outcomes[name] if cell.published]
        ours = [cell.result.means["test_em"] for cell in outcomes[name]]
        axes.plot(theirs, ours, **chart.key(f"{name} ({len(ours)})", _STYLES[name]))
    caption = "A cell on the diagonal equals the paper's."
    if "not judged" in outcomes:
        caption += " A grey one is no evidence against the paper, since its protocol differs."
    if judged:
        _gaps(chart.panel("Like for like", y="ours − published"), judged)
        caption += f" Bars are two deviations over seeds, and the band is ±{MARGIN:g} point."
    if unseen := sum(cell.agrees_in("em") and not cell.agrees_in("ew") for cell in judged):
        caption += f" In {plural(unseen, 'cell')} only acc_ew differs, which is not drawn."
    return chart.finish("agreement", "Ours against the published values", caption)


def _gaps(axes: Axes, judged: Sequence[PaperCell]) -> None:
    by_task = all(is_fragments(cell.settings) for cell in judged)
    groups = grouped(judged, lambda c: problem_name(c.settings) if by_task else c.table.number)
    axes.axhspan(-MARGIN, MARGIN, color=GOOD, alpha=0.12, linewidth=0)
    axes.axhline(0, color=INK, linewidth=0.6)
    for place, group in enumerate(groups.values()):
        for index, cell in enumerate(group):
            x = place + 0.8 * ((index + 0.5) / len(group) - 0.5)
            bar = 2 * cell.result.deviations.get("test_em", 0)
            axes.errorbar(x, cell.gap("em"), bar, elinewidth=0.7, **_STYLES[_outcome(cell)])
    axes.set_xticks(range(len(groups)), [name.replace(" ", "\n") for name in groups])
    axes.set(xlabel="" if by_task else "table", xlim=(-0.5, len(groups) - 0.5))
