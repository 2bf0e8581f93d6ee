"""A study's test scores with their spread over seeds: by method, and against each swept setting."""

import textwrap
from collections.abc import Sequence

from sortsweep.report.evidence.comparing import Contest
from sortsweep.report.names import key_name, paper_order
from sortsweep.report.rendering.document import Figure
from sortsweep.report.rendering.plotting import DOT, Chart, Style, line_styles, method_colour
from sortsweep.report.results import by_label, grouped, settings_of, telling_keys, varying
from sortsweep.store.results import CellResult
from sortsweep.text import setting_text

_MOST_ROWS, _MOST_TICKS, _LONGEST_NAME = 24, 8, 28


def figures(name: str, title: str, contests: Sequence[Contest]) -> list[Figure]:
    done = [r for c in contests for r in c.results if c.measure.metric.test in r.means]
    axes = contests[0].axes if contests else []
    swept = (key for key in varying(done, axes) if _is_swept(done, axes, key))
    against = [_against(f"{name}_by_{key}", title, contests, done, key) for key in swept]
    return [*_by_method(f"scores_{name}", title, contests), *against]


def _axis_name(contest: Contest) -> str:
    metric = contest.measure.metric
    return f"test {metric.title}{' (%)' * metric.percent}"


def _by_method(name: str, title: str, contests: Sequence[Contest]) -> list[Figure]:
    panels = [(c, [r for r in c.results if c.measure.metric.test in r.means]) for c in contests]
    panels = [(contest, rows) for contest, rows in panels if 0 < len(rows) <= _MOST_ROWS]
    if not panels:
        return []
    names = {
        id(r): textwrap.wrap(c.label(r), _LONGEST_NAME) or [""] for c, rows in panels for r in rows
    }
    margin = 0.2 + 0.06 * max(len(line) for lines in names.values() for line in lines)
    height = 0.2 + (0.1 + 0.12 * max(map(len, names.values()))) * max(len(r) for _, r in panels)
    chart = Chart((max(1.6, 3.2 - margin), height), margin=margin)
    for contest, rows in panels:
        axes, key = chart.panel(contest.name, x=_axis_name(contest)), contest.measure.metric.test
        for place, result in enumerate(rows):
            style: Style = DOT | {"color": method_colour(result.cell.settings["method"])}
            seeds = list(result.values(key).values())
            axes.plot(seeds, [place + 0.25] * len(seeds), ms=2, alpha=0.45, **style)
            axes.errorbar(result.means[key], place, xerr=result.deviations.get(key), **style)
        axes.set_yticks(range(len(rows)), ["\n".join(names[id(result)]) for result in rows])
        axes.set_ylim(len(rows) - 0.4, -0.6)
    each = contests[0].measure.replicate
    caption = f"Each bar is a mean ± one standard deviation, and each small dot a {each}."
    return [chart.finish(name, f"Scores: {title}", caption)]


def _is_swept(results: Sequence[CellResult], axes: Sequence[str], key: str) -> bool:
    """Whether it is a number, and some cells differ in it alone."""
    having = [result for result in results if key in settings_of(result)]
    if any(isinstance(settings_of(result)[key], str | bool) for result in having):
        return False
    others = [other for other in axes if other != key]
    alike = grouped(having, lambda r: (r.cell.label, *map(r.cell.axes.get, others)))
    return any(len(line) > 1 for line in alike.values())


def _against(
    name: str, title: str, contests: Sequence[Contest], done: Sequence[CellResult], key: str
) -> Figure:
    having = [result for result in done if key in settings_of(result)]
    problem = [other for other in contests[0].same if other != key]
    keys = [k for k in telling_keys(having, contests[0].axes) if k not in (key, *problem)]
    lines = by_label(having, keys)
    styles = line_styles({text: line[0].cell.settings["method"] for text, line in lines.items()})
    values = sorted({settings_of(r)[key] for r in having}, key=lambda v: paper_order(key, v))
    chart, metric = Chart((2.6, 1.7)), contests[0].measure.metric
    for heading, panel in by_label(having, problem).items():
        axes = chart.panel(heading, x=key_name(key), y=_axis_name(contests[0]))
        shown = set(map(id, panel))
        for text, line in lines.items():
            points = sorted(
                (settings_of(r)[key], r.means[metric.test], r.deviations.get(metric.test, 0))
                for r in line
                if id(r) in shown and metric.test in r.means
            )
            if points:
                style = chart.key(text, styles[text] | {"marker": "o"})
                x, y, deviations = zip(*points, strict=True)
                axes.errorbar(x, y, deviations, elinewidth=0.8, capsize=2, **style)
        if values[0] > 0 and values[-1] >= 10 * values[0]:
            axes.set_xscale("log")
        elif len(values) <= _MOST_TICKS:
            axes.set_xticks(values, list(map(setting_text, values)))
    caption = f"Bars are one standard deviation over {contests[0].measure.replicate}s."
    return chart.finish(name, f"The score against {key_name(key)}: {title}", caption)
