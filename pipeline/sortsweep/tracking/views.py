"""The saved views of an experiment: which runs, columns and charts MLflow's UI opens with.

The UI keeps a saved view in a tag of the experiment, in a form that MLflow does not document.
tests/pipeline_tests/tracking/test_ui.py opens them in a browser.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from sortsweep.experiments.kind import Kind
from sortsweep.store.manifests import ManifestCell
from sortsweep.tracking import tags

FIRST_VIEW = "results"
# The UI puts runs under their parents only while it orders them by time.
_NESTED = {"orderByKey": "attributes.start_time", "orderByAsc": True}
# A hundred curves would be unreadable, and slow to draw.
_RUNNING_AND_LATEST = {"orderByKey": "attributes.`status`", "runsHiddenMode": "FIRST_20_RUNS"}
Chart = dict[str, Any]


def saved_views(kind: Kind, cells: Sequence[ManifestCell], axes: Sequence[str]) -> dict[str, str]:
    metrics = list(dict.fromkeys(key for cell in cells for key in kind.headline(cell.settings)))
    if not metrics:
        return {}
    tuned = list(dict.fromkeys(key for cell in cells if cell.search for key in cell.search.space))
    objectives = [kind.objective(cells[0].settings)] if kind.searchable else []
    score, settings = metrics[0], list(dict.fromkeys([*axes, *tuned]))

    # A cell that lacks one of the chart's settings would be left out of it.
    shared = [key for key in axes if all(key in cell.settings for cell in cells)]
    mean, final = f"{score}_mean", f"tags.{tags.ROLE} = 'final'"
    charts = [_parallel(shared, [*(f"{key}_mean" for key in objectives), mean])] if shared else []
    numbers = all(isinstance(cell.settings[key], int | float) for cell in cells for key in shared)
    charts += [_contour(shared[0], shared[1], mean)] if len(shared) == 2 and numbers else []
    columns = [mean, f"{score}_std", *metrics]
    views = _view(FIRST_VIEW, final, columns, settings, [*charts, _bars(mean)], _NESTED)
    if objectives:
        curves = [_lines(f"curve/{key}") for key in (*objectives, "loss")]
        columns, charts = [*metrics, *objectives], [*curves, _bars(score)]
        views |= _view("curves", final, columns, settings, charts, _RUNNING_AND_LATEST)
        if tuned:
            searched = [cell for cell in cells if cell.search]
            shared = [key for key in settings if all(key in cell.settings for cell in searched)]
            tuning, charts = f"tags.{tags.ROLE} = 'tuning'", [_parallel(shared, objectives)]
            best_first = {"orderByKey": f"metrics.`{objectives[0]}`"}
            views |= _view("tuning", tuning, objectives, settings, charts, best_first)
    return views


def _contour(x: str, y: str, metric: str) -> Chart:
    return {
        "type": "CONTOUR",
        "xaxis": {"key": x, "type": "PARAM"},
        "yaxis": {"key": y, "type": "PARAM"},
        "zaxis": {"key": metric, "type": "METRIC"},
    }


def _parallel(settings: Sequence[str], metrics: Sequence[str]) -> Chart:
    return {
        "type": "PARALLEL",
        "selectedParams": settings,
        "selectedMetrics": metrics,
        "showAllRuns": False,
    }


def _lines(metric: str) -> Chart:
    return {"type": "LINE", "metricKey": metric, "xAxisKey": "step", "lineSmoothness": 0}


def _bars(metric: str) -> Chart:
    return {"type": "BAR", "metricKey": metric}


def _view(
    key: str,
    runs: str,
    metrics: Sequence[str],
    settings: Sequence[str],
    charts: Sequence[Chart],
    order: Mapping[str, object],
) -> dict[str, str]:
    name = "attributes.`Run Name`"
    columns = [
        *(f"metrics.`{metric}`" for metric in metrics),
        *(f"params.`{setting}`" for setting in settings),
        "tags.`status`",
        "attributes.`Models`",
    ]
    state = {
        "searchFilter": runs,
        "selectedColumns": columns,
        "columnOrder": [name, *columns],
        "columnWidths": {name: 380} | dict.fromkeys(columns, 130),
        "runsHiddenMode": "SHOW_ALL",
        "compareRunSections": [{"uuid": key, "name": key.title(), "display": True, "columns": 2}],
        "compareRunCharts": [
            chart | {"uuid": f"{key}-{index}", "metricSectionId": key}
            for index, chart in enumerate(charts)
        ],
        "isAccordionReordered": True,  # so that the UI adds its own sections after ours
        **order,
    }
    saved = {"name": key.title(), "createdAt": 0, "state": json.dumps(state)}
    return {tags.VIEW + key: json.dumps(saved)}
