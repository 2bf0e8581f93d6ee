"""The picture of our values against the published ones."""

from collections.abc import Sequence
from typing import Any

from matplotlib.axes import Axes

from sortsweep.report import plotting
from sortsweep.report.document import Figure
from sortsweep.report.learning import NOT_LEARNED, has_learned
from sortsweep.report.names import is_fragments, problem_name
from sortsweep.report.reproduction import MARGIN, Slot
from sortsweep.text import plural

_DOT: dict[str, Any] = {"marker": "o", "linestyle": "", "markersize": 4.5, "mew": 0.7}
_STYLES: dict[str, dict[str, Any]] = {
    "not judged": _DOT | {"color": plotting.GREY, "mfc": "none", "markersize": 3},
    NOT_LEARNED: _DOT | {"color": plotting.GREY, "marker": "x", "markersize": 3},
    "reproduced": _DOT | {"color": plotting.GOOD},
    "lower": _DOT | {"color": plotting.BAD, "marker": "v"},
    "higher": _DOT | {"color": plotting.BLUE, "marker": "^"},
}


def agreement_plot(slots: Sequence[Slot]) -> Figure | None:
    """Of the slots that have both a published value and one of ours."""
    points: dict[str, list[tuple[float, float]]] = {name: [] for name in _STYLES}
    for slot in slots:
        if slot.result and slot.result.finished and slot.published:
            unjudged = NOT_LEARNED if has_learned(slot.result) is False else "not judged"
            name = str(slot.agreement()) if slot.judged else unjudged
            points[name].append((slot.published.acc_em, slot.result.means["test_em"]))
    points = {name: found for name, found in points.items() if found}
    if not points:
        return None

    judged = [slot for slot in slots if slot.judged]
    canvas, panels = plotting.panels(
        1 + bool(judged),
        size=(2.6, 1.45 if judged else 2.6),
        legend=[plotting.legend_key(f"{n} ({len(p)})", **_STYLES[n]) for n, p in points.items()],
    )
    axes = panels[0]
    axes.plot([0, 100], [0, 100], color=plotting.INK, linewidth=0.6)
    for name, found in points.items():
        axes.plot(*zip(*found, strict=True), **_STYLES[name])
    axes.set(title="Every cell with both values", xlabel="published acc_em (%)", ylabel="ours (%)")
    caption = "A cell on the diagonal equals the paper's."
    if "not judged" in points:
        caption += " A grey one is no evidence against the paper, since its protocol differs."
    if judged:
        _gaps(panels[1], judged)
        caption += f" Bars are two deviations over seeds, and the band is ±{MARGIN:g} point."
    if unseen := sum(slot.agrees_in("em") and not slot.agrees_in("ew") for slot in judged):
        caption += f" In {plural(unseen, 'cell')} only acc_ew differs, which is not drawn."
    return plotting.finish(canvas, "agreement", "Ours against the published values", caption)


def _gaps(axes: Axes, judged: Sequence[Slot]) -> None:
    only_fragments = all(is_fragments(slot.settings) for slot in judged)
    groups: dict[str, list[Slot]] = {}
    for slot in judged:
        name = problem_name(slot.settings) if only_fragments else slot.table.number
        groups.setdefault(name.replace(" ", "\n"), []).append(slot)
    axes.axhspan(-MARGIN, MARGIN, color=plotting.GOOD, alpha=0.12, linewidth=0)
    axes.axhline(0, color=plotting.INK, linewidth=0.6)
    for place, group in enumerate(groups.values()):
        for index, slot in enumerate(group):
            deviation = slot.result.deviations.get("test_em", 0) if slot.result else 0
            x = place + 0.8 * ((index + 0.5) / len(group) - 0.5)
            style = _STYLES[str(slot.agreement())]
            axes.errorbar(x, slot.gap("em"), 2 * deviation, elinewidth=0.7, **style)
    axes.set_xticks(range(len(groups)), list(groups))
    axes.set(title="Like for like", ylabel="ours − published", xlim=(-0.5, len(groups) - 0.5))
    axes.set_xlabel("" if only_fragments else "table")
