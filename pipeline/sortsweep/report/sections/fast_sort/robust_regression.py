"""The report's part for the kind `robust_regression`."""

import statistics

from sortsweep.parts.tasks.metrics import Metric
from sortsweep.report.evidence.claims import OURS, SLIDES, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import Comparison, Measure, counterpart, difference
from sortsweep.report.names import key_name
from sortsweep.report.rendering.document import DASH, Content, Figure, Table, TableEntry
from sortsweep.report.rendering.plotting import BLUE, GREY, INK, PALETTE, Chart, Style, colours
from sortsweep.report.results import (
    ProfileResults,
    StudyResults,
    by_label,
    naming,
    runs_of,
)
from sortsweep.report.sections.contribution import Contribution
from sortsweep.report.sections.entries import score_entry
from sortsweep.report.sections.fast_sort import shared
from sortsweep.report.sections.layouts import grid
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult
from sortsweep.text import setting_text

_R2 = Metric("r2", "R²", percent=False)
_LOWEST_SHOWN = -0.2
_RIVALS = {
    "least_squares": ("least squares", SLIDES),
    "hard_trimming": ("hard trimming", OURS),
    "huber": ("Huber's loss", OURS),
}


def contribute(profile: ProfileResults) -> Contribution:
    last = list(map(_objective, profile.figure_records("trimmed_objective")[:1]))
    return shared.contribution(
        profile, "robust_regression", "Robust regression", _contents, claims_of=_claims, last=last
    )


def _share(result: CellResult) -> float:
    """Of the training targets that were corrupted, in percent."""
    return float(100 * result.cell.settings["outliers"])


def _contents(study: StudyResults, name: str) -> list[Content]:
    keys = shared.line_keys(study, "task", "outliers")
    name_of = naming(study.started, keys)
    shares = [f"{share:g}%" for share in sorted(set(map(_share, study.started)))]

    def place(result: CellResult) -> tuple[str, list[str], str]:
        return result.cell.settings["task"], [name_of(result)], f"{_share(result):g}%"

    scores = Table(
        name,
        study.title,
        "R² on clean test targets, as mean ± deviation over the folds, by the share of training "
        "targets that were corrupted. Inner folds choose each method's settings, by the absolute "
        "error on corrupted validation targets.",
        ["Method", *shares],
        grid(study.started, shares, place, lambda result: score_entry(result, metrics=[_R2])),
    )
    choices = Table(
        f"{name}_choices",
        "What the inner folds chose",
        "The median over the folds. Of settings that do equally well, the smallest is taken.",
        scores.header,
        grid(study.started, shares, place, _chosen),
        folded="The settings behind each cell.",
    )
    return [_figure(study, name, keys), scores, choices]


def _chosen(result: CellResult) -> TableEntry:
    choices = [record.details["chosen"] for record in runs_of([result])]
    texts = [
        f"{key_name(key)} {setting_text(statistics.median_low(c[key] for c in choices))}"
        for key in (choices[0] if choices else ())
    ]
    return TableEntry(texts[0], texts[1:]) if texts else DASH


def _figure(study: StudyResults, name: str, keys: list[str]) -> Figure:
    chart, methods = Chart(), by_label(study.started, keys)
    tasks = by_label(study.started, ["task"])
    panels = {task: chart.panel(task, x="corrupted targets (%)", y="test R²") for task in tasks}
    for method, colour in colours(methods).items():
        # Dashes let a line show through that lies under the last one, as hard trimming's may.
        style = {"color": colour, "ls": "--" if method == list(methods)[-1] else "-", "marker": "."}
        for task, results in by_label(sorted(methods[method], key=_share), ["task"]).items():
            scores = {_share(r): r.means[_R2.test] for r in results if r.finished}
            chart.line(panels[task], scores, method, style)
    for axes in panels.values():
        bottom, top = axes.get_ylim()
        if bottom < _LOWEST_SHOWN and top > 0:
            axes.set_ylim(_LOWEST_SHOWN, min(top, 1.05))
    return chart.finish(
        f"{name}_outliers",
        f"{study.title}: R² against the share of outliers",
        f"Means over the folds. No axis goes below −{-_LOWEST_SHOWN:g}; the table has every value.",
    )


def _objective(record: Record) -> Figure:
    details, chart = record.details, Chart()
    left = chart.panel("At the true slope", x="ε", y="objective")
    right = chart.panel("As the slope changes", x="slope", y="objective")
    left.semilogx(details["strengths"], details["objective"], color=BLUE)
    limits: dict[str, Style] = {
        "trimmed": chart.key("least trimmed squares", {"color": INK, "linestyle": ":"}),
        "plain": chart.key("least squares", {"color": GREY, "linestyle": "--"}),
    }
    for key, style in limits.items():
        left.axhline(details["limits"][key], **style)
        right.plot(details["slopes"], details["limits_by_slope"][key], **style)
    for (strength, values), colour in zip(details["by_slope"].items(), PALETTE[1:], strict=False):
        right.plot(details["slopes"], values, **chart.key(f"ε = {strength}", {"color": colour}))
    return chart.finish(
        "trimmed_objective",
        "From trimmed to plain least squares",
        f"An illustration on {details['rows']} drawn points near a line of slope 1, of which "
        f"{details['outliers']} are moved far off it. The objective leaves out the "
        f"{details['trim']} largest soft-sorted losses.",
    )


def _claims(study: StudyResults | None) -> list[Claim]:
    results, claims = study.results if study else [], []
    soft = [r for r in results if r.cell.settings["method"] == "soft_trimming" and _share(r)]
    for rival, (words, source) in _RIVALS.items():
        hypothesis = Hypothesis(
            f"claim_trimming_{rival}",
            f"Under outliers, soft trimming beats {words}",
            source,
            f"Test R² of soft trimming less that of {words}",
            Measure(_R2, resolution=1e-4, folds=shared.folds(study)),
        )
        comparisons = [
            Comparison(
                task,
                {
                    f"{_share(r):g}%": difference(r, counterpart(r, results, method=rival))
                    for r in of
                },
            )
            for task, of in by_label(soft, ["task"]).items()
        ]
        claims.append(judge(hypothesis, comparisons))
    return claims
