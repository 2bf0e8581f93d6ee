"""What `dvc metrics` and `dvc plots` read. Every file exists, however little has been run."""

import json
import statistics
from collections.abc import Iterator, Sequence

from sortsweep.parts.tasks import task_type
from sortsweep.parts.tasks.metrics import own_metrics
from sortsweep.planning.notices import distinct
from sortsweep.report.evidence.claims import Claim
from sortsweep.report.evidence.trials import searches
from sortsweep.report.results import (
    ProfileResults,
    StudyResults,
    mean_curve,
    metrics_of,
    naming,
    varying,
)
from sortsweep.store.results import CellResult
from sortsweep.store.rows import csv_text

_Rows = Iterator[tuple[str, object, object]]  # series, x, y

# DVC's own templates draw one line for each revision, and would join all our series up.
_LINES = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "data": {"values": "<DVC_METRIC_DATA>"},
    "title": "<DVC_METRIC_TITLE>",
    "width": 480,
    "height": 320,
    "mark": {"type": "line", "point": True, "tooltip": True},
    "encoding": {
        "x": {"field": "<DVC_METRIC_X>", "type": "quantitative", "title": "<DVC_METRIC_X_LABEL>"},
        "y": {
            "field": "<DVC_METRIC_Y>",
            "type": "quantitative",
            "title": "<DVC_METRIC_Y_LABEL>",
            "scale": {"zero": False},
        },
        "color": {"field": "series", "type": "nominal", "legend": {"labelLimit": 400}},
        "strokeDash": {"field": "rev", "type": "nominal"},
    },
}


def dvc_files(profile: ProfileResults, claims: Sequence[Claim]) -> dict[str, str]:
    # Released dvc.yaml files name these columns. They hold each task's own metric.
    plots = {
        "learning_curves": ("step", "valid_ew", _learning_curves(profile)),
        "length": ("n", "acc_em", _against(profile, "n")),
        "steepness": ("steepness", "acc_em", _against(profile, "steepness")),
        "hard_weight": ("hard_weight", "acc_em", _against(profile, "hard_weight")),
        "search": ("trial", "best_score", _best_so_far(profile)),
    }
    files = {
        "metrics.json": json.dumps(_metrics(profile, claims), indent=2) + "\n",
        "plots/lines.json": json.dumps(_LINES, indent=2) + "\n",
    }
    for name, (x, y, points) in plots.items():
        columns = ("series", x, y)
        rows = [dict(zip(columns, point, strict=True)) for point in points]
        files[f"plots/{name}.csv"] = csv_text(columns, rows)
    return files


def _metrics(profile: ProfileResults, claims: Sequence[Claim]) -> dict[str, object]:
    """Few enough for one screen, and free of timings, so that a diff shows changes in results."""
    verdicts = [claim.verdict for claim in claims]
    metrics: dict[str, object] = {
        "claims_held": verdicts.count("holds"),
        "claims_refuted": verdicts.count("does not hold"),
    }
    for study in profile.studies:
        if summary := _summary(study):
            metrics[study.name] = summary
    return metrics


def _summary(study: StudyResults) -> dict[str, object]:
    """Each method's mean over its cells, and whatever keeps it from being the whole story."""
    own = [result for result in study.results if not result.cell.baseline]
    scored = [result for result in own if result.finished]
    summary: dict[str, object] = {}
    if scored and study.manifest.kind in ("sorting", "ranking"):
        methods: dict[str, list[CellResult]] = {}
        for result in scored:
            methods.setdefault(result.cell.settings["method"], []).append(result)
        means = {name: _means(each, study.manifest.kind) for name, each in methods.items()}
        is_alone = len({result.cell.settings["method"] for result in own}) == 1
        summary = {"cells": len(scored), **(means.popitem()[1] if is_alone else means)}
    stale = [result.reason for result in own if result.status == "out_of_date"]
    unchecked = (cell.unchecked for cell in study.manifest.cells if not cell.baseline)
    flags = {
        "diverged_runs": sum(len(result.diverged) for result in own),
        "missing_runs": sum(len(r.cell.seeds) - len(r.finished | r.diverged) for r in scored),
        "out_of_date_cells": len(stale),
        "out_of_date": distinct(stale),
        "unchecked": distinct(filter(None, unchecked)) if scored else "",
    }
    return summary | {key: value for key, value in flags.items() if value}


def _means(results: list[CellResult], kind: str) -> dict[str, float]:
    def mean(key: str, digits: int) -> float:
        return round(statistics.fmean(r.means[key] for r in results if key in r.means), digits)

    metrics = metrics_of(results)
    if kind == "sorting":
        own = own_metrics(results[0].cell.settings).values()
        return {m.label: mean(m.test, m.digits + 1) for m in (metrics[0], *own)}
    return {key: mean(key, 4) for metric in metrics for key in (metric.valid, metric.test)}


def _series(profile: ProfileResults, without: str = "") -> Iterator[tuple[str, CellResult]]:
    for study in [*profile.of_kind("sorting"), *profile.of_kind("ranking")]:
        done = [result for result in study.results if result.finished and not result.cell.baseline]
        keys = [key for key in varying(done, study.manifest.axes) if key != without]
        name = naming(done, keys)
        for result in done:
            yield " · ".join(filter(None, [study.name, name(result)])), result


def _learning_curves(profile: ProfileResults) -> _Rows:
    for name, result in _series(profile):
        usual = task_type(result.cell.settings).selects({})
        for step, value in mean_curve(result.finished.values(), usual.valid).items():
            yield name, step, round(value, 3)


def _against(profile: ProfileResults, axis: str) -> _Rows:
    for name, result in _series(profile, without=axis):
        if axis in result.cell.axes:
            yield name, result.cell.axes[axis], round(result.means[metrics_of([result])[0].test], 3)


def _best_so_far(profile: ProfileResults) -> _Rows:
    for study in profile.studies:
        for search in searches(study, profile):
            for number, best in search.best_so_far().items():
                yield f"{study.name} · {search.cell}", number, round(best, 3)
