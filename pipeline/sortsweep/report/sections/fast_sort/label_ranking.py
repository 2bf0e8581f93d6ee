"""The report's part for the kind `label_ranking`."""

from collections import Counter
from dataclasses import dataclass, replace

from sortsweep.report import plotting
from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.claims import Comparison, Test, judge
from sortsweep.report.document import Block, Claim, Contribution, Entry, Figure, Table, row
from sortsweep.report.entries import study_rows
from sortsweep.report.intervals import Interval, differences, t_interval
from sortsweep.report.sections.fast_sort import shared
from sortsweep.store.results import CellResult

_KIND, _METRIC = "label_ranking", "test_spearman"
_RESOLUTION = 1e-3
_MOST_PANELS = 6
_OUTCOMES = {"win": plotting.GOOD, "tie": plotting.GREY, "loss": plotting.BAD}
_RULE = (
    "A win or a loss needs the 95% interval of the difference, paired by fold, to exclude 0. Folds "
    "share training rows, so the interval is widened by Nadeau and Bengio's correction."
)


@dataclass(frozen=True)
class _Pair:
    """One data set, with a soft rank and without."""

    soft: CellResult
    plain: CellResult
    gain: Interval

    @property
    def outcome(self) -> str:
        return "win" if self.gain.low > 0 else "loss" if self.gain.high < 0 else "tie"


def contribute(campaign: Campaign) -> Contribution:
    return Contribution(
        [shared.section("Label ranking", _KIND, campaign, _blocks)],
        [_claim(shared.shipped(campaign, _KIND))],
        [cell for study in campaign.of_kind(_KIND) for cell in study_rows(study)],
    )


def _columns(study: StudyResults) -> dict[str, dict[str, CellResult]]:
    """By method, and then by data set."""
    return {
        name: {result.cell.settings["task"]: result for result in results}
        for name, results in shared.by_label(study, "task").items()
    }


def _pairs(study: StudyResults) -> dict[str, dict[str, _Pair]]:
    """By method, and then by data set, wherever two folds can be paired with the baseline's."""
    results = shared.started(study)
    plain = {r.cell.settings["task"]: r for r in results if _is_plain(r)}
    pairs: dict[str, dict[str, _Pair]] = {}
    for name, cells in _columns(study).items():
        for task, soft in cells.items():
            if task in plain and not _is_plain(soft):
                gains = differences([(1, soft), (-1, plain[task])], _METRIC)
                folds = len(soft.cell.seeds)
                if gain := t_interval(list(gains.values()), resolution=_RESOLUTION, folds=folds):
                    pairs.setdefault(name, {})[task] = _Pair(soft, plain[task], gain)
    return pairs


def _is_plain(result: CellResult) -> bool:
    return bool(result.cell.settings["method"] == "least_squares")


def _tally(pairs: dict[str, _Pair]) -> list[int]:
    counts = Counter(pair.outcome for pair in pairs.values())
    return [counts[outcome] for outcome in _OUTCOMES]


def _blocks(study: StudyResults) -> list[Block]:
    columns, pairs, name = _columns(study), _pairs(study), shared.block_name(study)

    def entry(method: str, task: str) -> Entry:
        score = shared.score_entry(columns[method].get(task), _METRIC, 3)
        pair = pairs.get(method, {}).get(task)
        return replace(score, details=[f"{pair.outcome}: {pair.gain.text(3)}"]) if pair else score

    tasks = dict.fromkeys(task for cells in columns.values() for task in cells)
    scores = Table(
        name,
        study.manifest.title,
        "Spearman's correlation on the test rows, as mean ± deviation over the folds. Under a soft "
        "rank's score is its gain over least squares, the same linear model without one.",
        ["Data set", *columns],
        [row(task, *(entry(method, task) for method in columns)) for task in tasks],
    )
    if not pairs:
        return [scores]
    counts = Table(
        f"{name}_counts",
        "Data sets on which the soft rank does better and worse",
        _RULE,
        ["Soft rank", "Wins", "Ties", "Losses"],
        [row(method, *map(str, _tally(found))) for method, found in pairs.items()],
    )
    return [counts, _scatter(study, pairs), scores]


def _scatter(study: StudyResults, pairs: dict[str, dict[str, _Pair]]) -> Figure:
    legend = [
        plotting.legend_key(outcome, color=colour, marker="o", linestyle="")
        for outcome, colour in _OUTCOMES.items()
    ]
    canvas, panels = plotting.panels(min(len(pairs), _MOST_PANELS), size=(2.6, 2.6), legend=legend)
    for axes, (method, found) in zip(panels, pairs.items(), strict=False):
        x = [pair.plain.means[_METRIC] for pair in found.values()]
        y = [pair.soft.means[_METRIC] for pair in found.values()]
        extent = (min(0, *x, *y) - 0.03, 1.03)
        axes.plot(extent, extent, color=plotting.INK, linewidth=0.5)
        axes.scatter(x, y, s=14, c=[_OUTCOMES[pair.outcome] for pair in found.values()], zorder=3)
        axes.set(title=plotting.short(method, 44), xlim=extent, ylim=extent)
        axes.set(xlabel="without a soft rank", ylabel="with it")
    return plotting.finish(
        canvas,
        f"{shared.block_name(study)}_scatter",
        f"{study.manifest.title}: with and without the soft rank",
        "A point is a data set's mean Spearman correlation. Above the line, the soft rank helps.",
    )


def _claim(study: StudyResults | None) -> Claim:
    test = Test(
        "claim_label_ranking",
        "On average, the soft rank helps label ranking",
        shared.SOURCE,
        "Test Spearman correlation with the soft rank less that without it",
        _METRIC,
        resolution=_RESOLUTION,
        digits=3,
        replicate="fold",
    )
    pairs = _pairs(study) if study else {}
    tasks = dict.fromkeys(r.cell.settings["task"] for r in study.results) if study else {}
    comparisons = [
        Comparison(method, tasks | {t: [(1, p.soft), (-1, p.plain)] for t, p in found.items()})
        for method, found in pairs.items()
    ]
    claim = judge(test, comparisons)
    tallies = " and ".join("/".join(map(str, _tally(found))) for found in pairs.values())
    finding = f"{claim.finding} Data sets won/tied/lost: {tallies}."
    return replace(claim, finding=finding) if pairs else claim
