"""The report's part for the kind `topk`."""

from dataclasses import replace

from sortsweep.parts.tasks.metrics import Metric
from sortsweep.report.evidence.comparing import Measure, contests
from sortsweep.report.names import listed
from sortsweep.report.rendering.document import Content
from sortsweep.report.results import ProfileResults, StudyResults
from sortsweep.report.sections.comparison import comparison_table
from sortsweep.report.sections.contribution import Contribution
from sortsweep.report.sections.curves import learning_curves
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.departures import in_words
from sortsweep.store.results import CellResult

_METRICS = Metric("top1", "top-1"), Metric("top5", "top-5")


def contribute(profile: ProfileResults) -> Contribution:
    return shared.contribution(profile, "topk", "Top-k classification", _contents)


def _contents(study: StudyResults, name: str) -> list[Content]:
    results = study.started
    tasks = contests(StudyResults(study.manifest, results), same=["task"])
    tasks = [replace(contest, measure=Measure(_METRICS[0])) for contest in tasks]
    departures = listed(in_words(each for result in results for each in result.cell.departures))
    problems = listed("{task}, k = {k}".format_map(result.cell.settings) for result in results)
    table = comparison_table(
        name,
        f"{study.title} ({problems})",
        [
            c.against(lambda result: result.cell.settings["method"] == "cross_entropy")
            for c in tasks
        ],
        "The times are the fastest seen of a training step, and of the loss's own forward and "
        "backward pass; other runs may share the machine."
        + f" Unlike the slides, it has {departures}."
        * bool(departures),
        columns={
            "Step (ms)": lambda result: _fastest(result, "step_ms"),
            "Loss (ms)": lambda result: _fastest(result, "loss_ms"),
        },
        metrics=_METRICS,
    )
    title, lines = f"{study.title}: learning curves", shared.line_keys(study)
    return [table, *learning_curves(f"{name}_curves", title, results, [], lines, _METRICS)]


def _fastest(result: CellResult, metric: str) -> str:
    times = result.values(metric).values()
    return f"{min(times):,.2f}" if times else "–"
