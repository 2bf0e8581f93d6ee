"""The report's part for the kind `robust_regression`."""

import statistics
from functools import partial
from typing import Any

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.claims import Comparison, Test, judge
from sortsweep.report.document import Block, Claim, Contribution, Entry, Figure, Table, row
from sortsweep.report.entries import study_rows
from sortsweep.report.intervals import Contrast
from sortsweep.report.names import key_name, value_name
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult
from sortsweep.text import setting_text

_KIND = "robust_regression"
_MOST_PANELS = 12
_LOWEST_SHOWN = -0.2
# A task, then a method, then a share of outliers.
_Layout = dict[str, dict[str, dict[float, CellResult]]]


def contribute(campaign: Campaign) -> Contribution:
    objective = [_objective(record) for record in campaign.figure_records("trimmed_objective")[:1]]
    study = shared.shipped(campaign, _KIND)
    return Contribution(
        [shared.section("Robust regression", _KIND, campaign, _blocks, objective)],
        [
            _claim(study, "least_squares", "least squares", shared.SOURCE),
            _claim(study, "hard_trimming", "hard trimming", "ours"),
            _claim(study, "huber", "Huber's loss", "ours"),
        ],
        [cell for study in campaign.of_kind(_KIND) for cell in study_rows(study)],
    )


def _blocks(study: StudyResults) -> list[Block]:
    layout: _Layout = {}
    for method, results in shared.by_label(study, "task", "outliers").items():
        for result in results:
            task, share = (result.cell.settings[key] for key in ("task", "outliers"))
            layout.setdefault(task, {}).setdefault(method, {})[share] = result
    return [_figure(study, layout), *_tables(study, layout)]


def _percent(share: float) -> str:
    return f"{100 * share:g}%"


def _tables(study: StudyResults, layout: _Layout) -> list[Table]:
    shares = sorted({result.cell.settings["outliers"] for result in shared.started(study)})
    lines = [(task, *line) for task, methods in layout.items() for line in methods.items()]
    header = ["Method", *map(_percent, shares)]
    score = partial(shared.score_entry, metric="test_r2", digits=3)
    scores = Table(
        shared.block_name(study),
        study.manifest.title,
        "R² on clean test targets, as mean ± deviation over the folds, by the share of training "
        "targets that were corrupted. Inner folds choose each method's settings, by the absolute "
        "error on corrupted validation targets.",
        header,
        [row(name, *map(score, map(cells.get, shares)), group=task) for task, name, cells in lines],
    )
    choices = Table(
        f"{shared.block_name(study)}_choices",
        "What the inner folds chose",
        "The median over the folds. Of settings that do equally well, the smallest is taken.",
        header,
        [
            row(name, *map(_chosen, map(cells.get, shares)), group=task)
            for task, name, cells in lines
        ],
        folded="The settings behind each cell.",
    )
    return [scores, choices]


def _chosen(result: CellResult | None) -> Entry:
    choices = [record.details["chosen"] for record in result.finished.values()] if result else []
    texts = [
        f"{key_name(key)} {setting_text(statistics.median_low(c[key] for c in choices))}"
        for key in (choices[0] if choices else ())
    ]
    return Entry(texts[0], texts[1:]) if texts else Entry("–", faint=True)


def _figure(study: StudyResults, layout: _Layout) -> Figure:
    names = list(dict.fromkeys(name for methods in layout.values() for name in methods))
    # Dashes let a line show through that lies under the last one, as hard trimming's often does.
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, "linestyle": "--" if name == names[-1] else "-", "marker": "."}
        for name, colour in zip(names, plotting.colours(len(names)), strict=True)
    }
    legend = [plotting.legend_key(name, **style) for name, style in styles.items()]
    size = (4.6, 2.2) if len(layout) == 1 else (2.5, 1.9)
    canvas, panels = plotting.panels(min(len(layout), _MOST_PANELS), size=size, legend=legend)
    for axes, (task, methods) in zip(panels, layout.items(), strict=False):
        for name, cells in methods.items():
            shares = sorted(share for share, result in cells.items() if result.finished)
            scores = [cells[share].means["test_r2"] for share in shares]
            axes.plot([100 * share for share in shares], scores, **styles[name])
        bottom, top = axes.get_ylim()
        if bottom < _LOWEST_SHOWN and top > 0:
            axes.set_ylim(_LOWEST_SHOWN, min(top, 1.05))
        axes.set(title=plotting.short(task, 40), xlabel="corrupted targets (%)", ylabel="test R²")
    return plotting.finish(
        canvas,
        f"{shared.block_name(study)}_outliers",
        f"{study.manifest.title}: R² against the share of outliers",
        f"Means over the folds. No axis goes below −{-_LOWEST_SHOWN:g}; the table has every value.",
    )


def _objective(record: Record) -> Figure:
    details = record.details
    limits: dict[str, tuple[str, dict[str, Any]]] = {
        "trimmed": ("least trimmed squares", {"color": plotting.INK, "linestyle": ":"}),
        "plain": ("least squares", {"color": plotting.GREY, "linestyle": "--"}),
    }
    soft = dict(zip(details["by_slope"], plotting.PALETTE[1:], strict=False))
    legend = [plotting.legend_key(name, **style) for name, style in limits.values()]
    legend += [plotting.legend_key(f"ε = {name}", color=colour) for name, colour in soft.items()]
    canvas, (left, right) = plotting.panels(2, size=(3.4, 1.9), legend=legend)
    left.semilogx(details["strengths"], details["objective"], color=plotting.BLUE)
    plotting.plain_log_ticks(left.xaxis, details["strengths"][0], details["strengths"][-1])
    for key, (_, style) in limits.items():
        left.axhline(details["limits"][key], **style)
        right.plot(details["slopes"], details["limits_by_slope"][key], **style)
    for name, colour in soft.items():
        right.plot(details["slopes"], details["by_slope"][name], color=colour)
    left.set(title="At the true slope", xlabel="ε", ylabel="objective")
    right.set(title="As the slope changes", xlabel="slope", ylabel="objective")
    return plotting.finish(
        canvas,
        "trimmed_objective",
        "From trimmed to plain least squares",
        f"An illustration on {details['rows']} drawn points near a line of slope 1, of which "
        f"{details['outliers']} are moved far off it. The objective leaves out the "
        f"{details['trim']} largest soft-sorted losses.",
    )


def _claim(study: StudyResults | None, rival: str, words: str, source: str) -> Claim:
    cells = {
        tuple(result.cell.settings[key] for key in ("task", "method", "outliers")): result
        for result in (study.results if study else [])
    }
    tasks: dict[str, dict[str, Contrast | None]] = {}
    for (task, method, share), result in cells.items():
        if method == "soft_trimming" and share > 0:
            other = cells.get((task, rival, share))
            both = other is not None and result.started and other.started
            contrast = [(1, result), (-1, other)] if other and both else None
            tasks.setdefault(task, {})[_percent(share)] = contrast
    test = Test(
        f"claim_trimming_{rival}",
        f"Under outliers, soft trimming beats {words}",
        source,
        f"Test R² of soft trimming less that of {words}",
        "test_r2",
        resolution=1e-4,
        digits=3,
        replicate="fold",
    )
    return judge(test, [Comparison(value_name("task", task), of) for task, of in tasks.items()])
