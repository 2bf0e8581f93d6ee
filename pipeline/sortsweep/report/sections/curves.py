"""Validation accuracy against training steps."""

import statistics
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib.ticker import EngFormatter

from sortsweep.report import plotting
from sortsweep.report.campaign import selected_by, settings_of
from sortsweep.report.document import Figure
from sortsweep.report.names import label
from sortsweep.settings.values import Settings
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult

_MOST_PANELS, _LONGEST_LEGEND = 18, 20
_MOST_STRETCH = 3  # of the longest run in a panel over the shortest
_DIVERGED: dict[str, Any] = {"linestyle": ":", "marker": "x", "markevery": [-1], "markersize": 6}
_DASHES = {"cnn": "-", "transformer": "--", "transformer_s": "--", "transformer_l": "-."}


def mean_curve(records: Iterable[Record], metric: str) -> dict[float, float]:
    """The metric at each step, averaged over the records."""
    samples: dict[float, list[float]] = {}
    for record in records:
        for point in record.curve:
            if point.get(metric) is not None:
                samples.setdefault(point["step"], []).append(point[metric])
    return {step: statistics.fmean(samples[step]) for step in sorted(samples)}


def learning_curves(
    name: str,
    title: str,
    results: Sequence[CellResult],
    panel_keys: Sequence[str],
    line_keys: Sequence[str],
) -> list[Figure]:
    """One figure, or none if nothing has been trained."""
    problems: dict[str, list[CellResult]] = {}
    lines: dict[str, Settings] = {}
    for result in results:
        if any(record.curve for record in (result.finished | result.diverged).values()):
            settings = settings_of(result)
            problems.setdefault(label(settings, panel_keys), []).append(result)
            lines.setdefault(label(settings, line_keys), settings)
    groups = dict(panel for problem in problems.items() for panel in _by_length(*problem))
    if not groups:
        return []

    styles = _styles(lines, line_keys)
    legend = [plotting.legend_key(text, **style) for text, style in styles.items()]
    canvas, panels = plotting.panels(
        min(len(groups), _MOST_PANELS),
        columns=2 if len(groups) == 4 else 3,
        size=(4.6, 2.2) if len(groups) == 1 else (2.6, 1.7),
        legend=legend if len(legend) <= _LONGEST_LEGEND else [],
    )
    for axes, (heading, group) in zip(panels, groups.items(), strict=False):
        for result in group:
            metric = selected_by(result)
            style = styles[label(settings_of(result), line_keys)]
            if curve := mean_curve(result.finished.values(), metric.valid):
                marker = "o" if len(curve) == 1 else ""
                axes.plot(list(curve), list(curve.values()), marker=marker, **style)
            for record in result.diverged.values():
                if curve := mean_curve([record], metric.valid):
                    axes.plot(list(curve), list(curve.values()), **style | _DIVERGED)
        ylabel = f"validation {metric.label}{' (%)' * metric.percent}"
        axes.set(title=plotting.short(heading, 48), xlabel="step", ylabel=ylabel)
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))

    caption = "Each line is the mean over a cell's seeds."
    if any(result.diverged for result in results):
        caption += " A seed that diverged has a dotted line of its own, which ends in a cross."
    if len(groups) > _MOST_PANELS:
        caption += f" The first {_MOST_PANELS} of {len(groups)} panels are shown."
    if len(legend) > _LONGEST_LEGEND:
        caption += " Colours run from blue to red in the order of the study's cells."
    return [plotting.finish(canvas, name, title, caption)]


def _by_length(heading: str, results: list[CellResult]) -> list[tuple[str, list[CellResult]]]:
    """Short runs get a panel of their own, where a long run's axis cannot squeeze them."""
    longest: dict[int, int] = {}  # of its panel, for each number of steps
    for steps in sorted({result.cell.settings.get("steps", 0) for result in results})[::-1]:
        last = min(longest.values(), default=steps)
        longest[steps] = last if steps * _MOST_STRETCH >= last else steps
    panels: dict[int, list[CellResult]] = {steps: [] for steps in longest.values()}
    for result in results:
        panels[longest[result.cell.settings.get("steps", 0)]].append(result)
    if len(panels) == 1:
        return [(heading, results)]
    return [(f"{steps:,} steps · {heading}".strip(" ·"), group) for steps, group in panels.items()]


def _dashes(settings: Settings) -> object:
    if (settings.get("scorer"), settings.get("attention")) == ("transformer", "released"):
        return "-."
    return _DASHES.get(settings.get("scorer", ""), (0, (5, 1, 1, 1, 1, 1)))


def _styles(lines: dict[str, Settings], keys: Sequence[str]) -> dict[str, dict[str, Any]]:
    """The paper's methods keep their colours from figure to figure, and a newcomer is black."""
    by_model = {
        text: (
            plotting.METHOD_COLOURS.get(settings["method"], plotting.INK),
            _dashes(settings),
        )
        for text, settings in lines.items()
    }
    if set(keys) <= {"method", "scorer", "attention"} and len(set(by_model.values())) == len(lines):
        return {text: {"color": c, "linestyle": dashes} for text, (c, dashes) in by_model.items()}
    return {text: {"color": c} for text, c in zip(lines, plotting.colours(len(lines)), strict=True)}
