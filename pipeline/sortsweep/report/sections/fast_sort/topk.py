"""The report's part for the kind `topk`."""

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.document import Block, Contribution, Figure, Table, row
from sortsweep.report.entries import study_rows
from sortsweep.report.intervals import ACCURACY_RESOLUTION, differences, t_interval
from sortsweep.report.names import listed
from sortsweep.report.sections.curves import mean_curve
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.results import CellResult

_KIND = "topk"


def contribute(campaign: Campaign) -> Contribution:
    return Contribution(
        [shared.section("Top-k classification", _KIND, campaign, _blocks)],
        cells=[cell for study in campaign.of_kind(_KIND) for cell in study_rows(study)],
    )


def _blocks(study: StudyResults) -> list[Block]:
    cells = [(name, r) for name, results in shared.by_label(study).items() for r in results]
    problems = listed("{task}, k = {k}".format_map(result.cell.settings) for _, result in cells)
    rows = [
        row(
            name,
            *(shared.score_entry(result, metric, 1) for metric in ("test_top1", "test_top5")),
            _against_cross_entropy(result, study),
            *(_fastest(result, metric) for metric in ("step_ms", "loss_ms")),
            result.count(),
        )
        for name, result in cells
    ]
    table = Table(
        shared.block_name(study),
        f"{study.manifest.title} ({problems})",
        "Test accuracy in percent, as mean ± deviation over the seeds. The gain over cross-entropy "
        "is paired by seed, with its 95% interval. The times are the fastest seen of a training "
        "step, and of the loss's own forward and backward pass; other runs may share the machine.",
        ["Loss", "Top-1", "Top-5", "Top-1 gain", "Step (ms)", "Loss (ms)", "Seeds"],
        rows,
    )
    return [table, _curves(study, cells)]


def _fastest(result: CellResult, metric: str) -> str:
    times = result.values(metric).values()
    return f"{min(times):,.2f}" if times else "–"


def _against_cross_entropy(result: CellResult, study: StudyResults) -> str:
    baselines = [
        other
        for other in shared.started(study)
        if other.cell.settings["method"] == "cross_entropy"
        and all(result.cell.axes.get(k) == v for k, v in other.cell.axes.items() if k != "method")
    ]
    if not baselines or baselines[0] is result or result.diverged or baselines[0].diverged:
        return "–"
    gains = differences([(1, result), (-1, baselines[0])], "test_top1")
    interval = t_interval(list(gains.values()), resolution=ACCURACY_RESOLUTION)
    return interval.text() if interval else "–"


def _curves(study: StudyResults, cells: list[tuple[str, CellResult]]) -> Figure:
    colours = plotting.colours(len(cells))
    legend = [
        plotting.legend_key(name, color=c) for (name, _), c in zip(cells, colours, strict=True)
    ]
    canvas, panels = plotting.panels(2, size=(3.4, 1.9), legend=legend)
    for axes, k in zip(panels, (1, 5), strict=True):
        for (_, result), colour in zip(cells, colours, strict=True):
            curve = mean_curve(result.finished.values(), f"valid_top{k}")
            axes.plot(list(curve), list(curve.values()), "o-", color=colour, markersize=2)
        axes.set(xlabel="step", ylabel=f"validation top-{k} (%)")
    return plotting.finish(
        canvas,
        f"{shared.block_name(study)}_curves",
        f"{study.manifest.title}: learning curves",
        "Each line is the mean over a cell's seeds.",
    )
