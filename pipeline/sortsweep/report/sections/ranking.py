"""The report's part for the kind `ranking`: each study's methods, side by side."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from sortsweep.experiments.ranking.kind import FOLDS
from sortsweep.parts.tasks.ranking import NDCG, SPEARMAN, TOP
from sortsweep.parts.tasks.task import Metric
from sortsweep.planning.notices import budget
from sortsweep.report.campaign import (
    Campaign,
    StudyResults,
    compute_seconds,
    selected_by,
    settings_of,
)
from sortsweep.report.document import (
    Block,
    Claim,
    Contribution,
    Entry,
    Row,
    Section,
    Table,
    Verdict,
    row,
)
from sortsweep.report.entries import status_entry, study_rows, why_no_result
from sortsweep.report.intervals import Interval, t_interval
from sortsweep.report.names import label, listed
from sortsweep.report.pivot import varying
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.records import Record
from sortsweep.store.results import CellResult
from sortsweep.text import plural

_TITLES = {NDCG: f"NDCG@{TOP}", SPEARMAN: "Spearman"}
# A standard fold tests on one part and trains on three, as a four-fold cross-validation would.
_FOLDS_OF_EQUAL_OVERLAP = FOLDS - 1
_DIGITS = 3

Pair = tuple[int | None, int]  # a fold and a seed


@dataclass(frozen=True)
class Line:
    """A row of the table: the cells that differ in their fold alone."""

    name: str
    results: list[CellResult]

    @property
    def runs(self) -> dict[Pair, Record]:
        return {
            (result.cell.settings.get("fold"), seed): record
            for result in self.results
            for seed, record in result.finished.items()
        }

    @property
    def is_whole(self) -> bool:
        return all(len(result.finished) == len(result.cell.seeds) for result in self.results)

    @property
    def is_sorter(self) -> bool:
        return "loss" in self.results[0].cell.settings

    def mean(self, metric: str) -> float:
        return statistics.fmean(record.metrics[metric] for record in self.runs.values())


def contribute(campaign: Campaign) -> Contribution:
    blocks: list[Block] = []
    claims, cells = [], []
    for study in campaign.of_kind("ranking"):
        cells += study_rows(study)
        tasks = dict.fromkeys(result.cell.settings["task"] for result in study.results)
        for task in tasks:
            results = [r for r in study.results if r.cell.settings["task"] == task]
            name = f"{study.name}_{task}" if len(tasks) > 1 else study.name
            title = study.title + f" on {task}" * (len(tasks) > 1)
            keys = _row_keys(study, results)
            lines = _lines(results, keys)
            if not any(result.started for result in results):
                blocks.append(f"{title}. {why_no_result(results)}")
                continue
            blocks.append(_table(name, title, lines))
            claims += _claims(name, task, lines)
            if "fold" not in results[0].cell.settings:
                heading = f"Learning curves: {title}"
                blocks += learning_curves(f"curves_study_{name}", heading, results, [], keys)
    return Contribution([Section("Ranking", blocks)], claims, cells)


def _row_keys(study: StudyResults, results: Sequence[CellResult]) -> list[str]:
    axes = [key for key in study.manifest.axes if key not in ("task", "fold", "method")]
    return ["method", *varying(results, axes)]


def _lines(results: Sequence[CellResult], keys: Sequence[str]) -> list[Line]:
    found: dict[tuple[object, ...], list[CellResult]] = {}
    for result in results:
        # By the axes alone: a search may settle on other values in each fold.
        place = (result.cell.baseline, *(result.cell.axes.get(key) for key in keys))
        found.setdefault(place, []).append(result)
    return [
        Line(
            label({"method": settings_of(first)["method"]} | first.cell.axes, keys)
            + " (baseline)" * first.cell.baseline,
            [first, *others],
        )
        for first, *others in found.values()
    ]


def _best(lines: Sequence[Line], metric: Metric) -> Line | None:
    whole = [line for line in lines if line.is_whole]
    return max(whole, key=lambda line: line.mean(metric.valid), default=None)


def _lead(line: Line, other: Line, metric: Metric) -> Interval | None:
    """Paired over folds if there are several, whose seeds are averaged. Otherwise over seeds."""
    ours, theirs = line.runs, other.runs
    gaps: dict[int | None, list[float]] = {}
    for pair in ours.keys() & theirs.keys():
        gap = ours[pair].metrics[metric.test] - theirs[pair].metrics[metric.test]
        gaps.setdefault(pair[0], []).append(gap)
    if len(gaps) > 1:
        means = list(map(statistics.fmean, gaps.values()))
        return t_interval(means, folds=_FOLDS_OF_EQUAL_OVERLAP)
    return t_interval([gap for sample in gaps.values() for gap in sample], resolution=1e-4)


def _pairing(lines: Sequence[Line]) -> str:
    folds = {fold for line in lines for fold, _ in line.runs}
    if len(folds) > 1:
        return (
            f"paired over the {len(folds)} folds, and widened by Nadeau and Bengio's correction "
            "because folds share training lists"
        )
    return "paired over seeds, so it allows for chance in training but not in the test lists"


def _table(name: str, title: str, lines: Sequence[Line]) -> Table:
    metric = selected_by(lines[0].results[0])
    reference = _best([line for line in lines if not line.is_sorter], metric)
    which = "row without a sorter" if reference else "row"
    reference = reference or _best(lines, metric)
    budgets = listed(budget(result.cell) for line in lines for result in line.results)
    caption = [
        "Test scores, as mean ± deviation over the runs of a row.",
        f"The lead is in {_TITLES[metric]}, over {reference.name}, the best {which} on validation. "
        f"Its 95% interval is {_pairing(lines)}."
        if reference
        else "",
        _nothing_relevant(lines),
        f"Budget of a cell: {budgets}. The time is that of one run with its evaluations.",
    ]
    header = ["Method", *_TITLES.values(), "Lead", f"Validation {_TITLES[metric]}", "Time", "Runs"]
    rows = [_row(line, reference, metric) for line in lines]
    return Table(f"study_{name}", title, " ".join(filter(None, caption)), header, rows)


def _row(line: Line, reference: Line | None, metric: Metric) -> Row:
    runs = line.runs.values()
    # The footnote is that of a cell which falls short, if one does.
    shown = next((r for r in line.results if r.status != "measured"), line.results[0])
    if not runs:
        return row(line.name, status_entry(shown, "–"), *["–"] * 5)
    scores = []
    for each in _TITLES:
        sample = [record.metrics[each.test] for record in runs]
        spread = f" ± {statistics.stdev(sample):.{_DIGITS}f}" if len(sample) > 1 else ""
        scores.append(f"{statistics.fmean(sample):.{_DIGITS}f}{spread}")
    lead = _lead(line, reference, metric) if reference and reference is not line else None
    planned = sum(len(result.cell.seeds) for result in line.results)
    started = [result for result in line.results if result.started]
    return row(
        line.name,
        Entry(scores[0], note=status_entry(shown, "").note, results=started),
        scores[1],
        lead.text(_DIGITS) if lead else "–",
        f"{line.mean(metric.valid):.{_DIGITS}f}",
        f"{statistics.fmean(map(compute_seconds, runs)):,.1f} s",
        str(planned) if line.is_whole else f"{len(runs)} of {planned}",
    )


def _nothing_relevant(lines: Sequence[Line]) -> str:
    """Published figures differ by how they count such lists, so the reader needs their share."""
    facts = {
        fold: record.data["facts"]
        for line in lines
        for (fold, _), record in line.runs.items()
        if record.data
    }.values()
    total = sum(each["lists"]["test"] for each in facts)
    empty = sum(each["nothing_relevant"]["test"] for each in facts)
    if not empty:
        return f"Each of the {plural(total, 'test list')} has something relevant." if total else ""
    return (
        f"Nothing is relevant in {empty:,} of the {total:,} test lists, and there NDCG counts as "
        f"0. Counting it as 1, as LightGBM does, would add {empty / total:.3f} to each NDCG, and "
        f"leaving them out would multiply it by about {total / (total - empty):.2f}."
    )


def _claims(name: str, task: str, lines: Sequence[Line]) -> list[Claim]:
    """Whether the sorter that is best on validation leads every row without a sorter."""
    metric = selected_by(lines[0].results[0])
    best = _best([line for line in lines if line.is_sorter], metric)
    plain = [line for line in lines if line.is_whole and not line.is_sorter]
    leads = {line.name: lead for line in plain if best and (lead := _lead(best, line, metric))}
    if best is None or not leads:
        return []
    verdicts: dict[str, Verdict] = {
        other: "holds" if lead.low > 0 else "does not hold" if lead.high < 0 else "cannot tell"
        for other, lead in leads.items()
    }
    worst_first: tuple[Verdict, ...] = ("does not hold", "cannot tell", "holds")
    words = dict(zip(worst_first, ("trails", "cannot be told from", "leads"), strict=True))
    findings = [
        f"It {words[verdict]} {listed(others, ', ')}."
        for verdict in worst_first
        if (others := [other for other in verdicts if verdicts[other] == verdict])
    ]
    evidence = Table(
        f"claim_ranking_{name}",
        f"{best.name} against the methods without a sorter, on {task}",
        f"Its lead in test {_TITLES[metric]}. The 95% interval is {_pairing(lines)}.",
        ["Against", "Lead", "Verdict"],
        [
            row(other, lead.text(_DIGITS), Entry(verdict=verdicts[other]))
            for other, lead in leads.items()
        ],
    )
    score = f"{_TITLES[metric]} of {best.mean(metric.test):.{_DIGITS}f}"
    return [
        Claim(
            f"On {task}, training through a sorter ranks better than the usual methods do.",
            "ours",
            next(verdict for verdict in worst_first if verdict in verdicts.values()),
            f"{best.name}, the best sorter on validation, has a test {score}. {' '.join(findings)}",
            f"{plural(len(best.runs), 'run')} a method; {budget(best.results[0].cell)}",
            evidence,
        )
    ]
