"""Validation scores against training steps."""

from collections.abc import Sequence
from statistics import fmean, stdev

from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from sortsweep.parts.tasks.metrics import Metric
from sortsweep.report.evidence.comparing import measure_of
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import Chart, Style, line_styles, method_colour
from sortsweep.report.results import by_label, grouped, mean_curve, naming, settings_of
from sortsweep.settings.values import Settings
from sortsweep.store.results import CellResult

_MOST_STRETCH = 3  # of the longest run in a panel over the shortest
_DIVERGED: Style = {"ls": ":", "marker": "x", "markevery": [-1], "markersize": 6}
_DASHES = {"cnn": "-", "transformer": "--", "transformer_s": "--", "transformer_l": "-."}


def learning_curves(
    name: str,
    title: str,
    results: Sequence[CellResult],
    panel_keys: Sequence[str],
    line_keys: Sequence[str],
    metrics: Sequence[Metric] = (),
) -> list[Figure]:
    """One figure, or none if no run has two points. By default it has the selecting metric."""
    results = [
        r for r in results if any(len(run.curve) > 1 for run in (r.finished | r.diverged).values())
    ]
    if not results:
        return []
    lines = {text: settings_of(found[0]) for text, found in by_label(results, line_keys).items()}
    chart, styles = Chart((2.6, 1.7)), _styles(lines, line_keys)
    name_of = naming(results, line_keys)
    for text, style in styles.items():
        chart.key(text, style)
    panels = (p for problem in by_label(results, panel_keys).items() for p in _by_length(*problem))
    for heading, group in panels:
        for metric in metrics or [measure_of(group).metric]:
            y = f"validation {metric.title}{' (%)' * metric.percent}"
            axes = chart.panel(heading, x="step", y=y)
            for result in group:
                text = name_of(result)
                curve = mean_curve(result.finished.values(), metric.valid)
                chart.line(axes, curve, text, styles[text] | {"marker": "o" * (len(curve) == 1)})
                _band(axes, result, metric.valid, styles[text]["color"])
                for record in result.diverged.values():
                    if curve := mean_curve([record], metric.valid):
                        chart.line(axes, curve, text, styles[text] | _DIVERGED)
            axes.set_xlim(left=0)
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    caption = "Each line is the mean over a cell's seeds, in a band of one standard deviation."
    if any(result.diverged for result in results):
        caption += " A seed that diverged has a dotted line of its own, which ends in a cross."
    return [chart.finish(name, title, caption)]


def _by_length(heading: str, results: list[CellResult]) -> list[tuple[str, list[CellResult]]]:
    """Short runs get a panel of their own, where a long run's axis cannot squeeze them."""
    longest: dict[int, int] = {}  # of its panel, for each number of steps
    for steps in sorted({result.cell.settings.get("steps", 0) for result in results})[::-1]:
        last = min(longest.values(), default=steps)
        longest[steps] = last if steps * _MOST_STRETCH >= last else steps
    panels = grouped(results, lambda result: longest[result.cell.settings.get("steps", 0)])
    if len(panels) == 1:
        return [(heading, results)]
    return [(f"{n:,} steps · {heading}".strip(" ·"), panels[n]) for n in sorted(panels)[::-1]]


def _dashes(settings: Settings) -> object:
    if (settings.get("scorer"), settings.get("attention")) == ("transformer", "released"):
        return "-."
    return _DASHES.get(settings.get("scorer", "cnn"), (0, (5, 1, 1, 1, 1, 1)))


def _styles(lines: dict[str, Settings], keys: Sequence[str]) -> dict[str, Style]:
    """A colour for the method and dashes for the scorer, if that tells all lines apart."""
    by_model = {text: (method_colour(s["method"]), _dashes(s)) for text, s in lines.items()}
    if set(keys) <= {"method", "scorer", "attention"} and len(set(by_model.values())) == len(lines):
        return {text: {"color": c, "ls": dashes} for text, (c, dashes) in by_model.items()}
    return line_styles({text: settings["method"] for text, settings in lines.items()})


def _band(axes: Axes, result: CellResult, metric: str, colour: object) -> None:
    points = grouped((p for r in result.finished.values() for p in r.curve), lambda p: p["step"])
    scores = {step: [p[metric] for p in found if metric in p] for step, found in points.items()}
    spreads = [(step, fmean(xs), stdev(xs)) for step, xs in sorted(scores.items()) if len(xs) > 1]
    low, high = ([mean + side * x for _, mean, x in spreads] for side in (-1, 1))
    axes.fill_between([step for step, *_ in spreads], low, high, color=colour, alpha=0.15, lw=0)
