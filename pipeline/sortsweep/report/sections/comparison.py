"""The table that sets a study's cells side by side, plain enough to go into a paper."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from sortsweep.experiments.catalog import KINDS
from sortsweep.parts.methods import METHODS
from sortsweep.parts.methods.method import OWN_LOSS, RANK_LOSS
from sortsweep.parts.tasks.metrics import Metric
from sortsweep.planning.notices import budget
from sortsweep.report.evidence.comparing import Contest
from sortsweep.report.evidence.intervals import image_interval
from sortsweep.report.evidence.learning import has_learned
from sortsweep.report.names import counted, joined, key_name, label, listed, sentence, value_name
from sortsweep.report.rendering.document import DASH, Row, Table, TableEntry, row
from sortsweep.report.results import (
    grouped,
    has_ended,
    mean_seconds,
    metrics_of,
    naming,
    runs_of,
    selected_by,
    settings_of,
    telling_keys,
    varying,
)
from sortsweep.report.sections.entries import fold_reason, score_text, status_entry
from sortsweep.report.sections.layouts import grid
from sortsweep.store.results import CellResult
from sortsweep.text import plural

Columns = Mapping[str, Callable[[CellResult], TableEntry | str]]  # by their headings

TIME: Columns = {"Time": lambda r: f"{mean_seconds(r):,.1f} s" if r.finished else DASH}
_MOST_COLUMNS = 8
_BUDGET = ("scorer", "width", "steps", "batch_size")
_OF_RANKING = {"ndcg": "NDCG", "spearman": "Spearman"}
_ABBREVIATIONS = {
    "matrix BCE": "the binary cross-entropy of the permutation matrix",
    "position CE": "the cross-entropy of each position",
    "item CE": "the cross-entropy of each item",
    "rank MSE": "the ranks' mean squared error",
    "hard": "the error-free network's hard loss",
}


def comparison_table(
    name: str,
    title: str,
    contests: Sequence[Contest],
    remarks: str = "",
    *,
    columns: Columns | None = None,
    metrics: Sequence[Metric] = (),
    with_gaps: bool = True,
    label_of: Callable[[Contest, CellResult], TableEntry] | None = None,
    behind: Callable[[CellResult], Sequence[CellResult]] = lambda result: [result],
) -> Table:
    """Each cell's test scores, and its gap to the cell that it is compared with.

    Args:
        remarks: They end the caption, and explain the further `columns`.
        metrics: The test scores to show, if they are not those of the cells' task.
        label_of: Names a row, in place of its label or its settings.
        behind: The cells whose runs a row links to, if it pools several.
    """
    contest_of = {id(result): contest for contest in contests for result in contest.results}
    results = [result for contest in contests for result in contest.results]
    metrics = metrics or metrics_of(results)
    gaps = _Gaps(contests if with_gaps else [])
    best = {
        (id(contest), metric): max(scores, default=None)
        for contest in contests
        for metric in metrics
        for scores in [[_shown(r, metric) for r in contest.results if _can_win(r, metric)]]
        if len(scores) > 1
    }

    def score(metric: Metric, result: CellResult) -> TableEntry:
        entry = TableEntry(score_text(result, metric.test, metric.digits))
        if metric == metrics[0]:
            entry = _with_status(result, entry.text, behind(result))
        top = best.get((id(contest_of[id(result)]), metric))
        return replace(entry, best=_can_win(result, metric) and _shown(result, metric) == top)

    figures: Columns = {
        **{metric.title: partial(score, metric) for metric in metrics},
        **gaps.column(),
        **(columns or {}),
    }
    across = [] if columns else _across(contests)
    facts: dict[str, Callable[[CellResult], str]] = {"Loss": _loss, "Tuning": _tuning}
    facts["Selected by"] = lambda result: selected_by(result).title
    if any(result.cell.label for result in results):  # A label must not hide an unequal budget.
        facts |= {key_name(key): partial(_value, key) for key in _BUDGET if key not in across}
    about = {
        heading: fact
        for heading, fact in facts.items()
        if any(len(set(map(fact, contest.results)) - {""}) > 1 for contest in contests)
    }
    if across:
        heads, rows = _side_by_side(results, contests[0].axes, across, about, figures)
    else:
        heads = list(figures)
        rows = [
            row(
                label_of(contest, result) if label_of else contest.label(result),
                *(fact(result) or DASH for fact in about.values()),
                *(figure(result) for figure in figures.values()),
                group=contest.name if len(contests) > 1 else "",
            )
            for contest in contests
            for result in contest.results
        ]
    caption = [_setting(contests), _scores(contests, metrics, about), gaps.caption(), remarks]
    losses = listed(map(_loss, results)) if "Loss" in about else ""
    spelled = joined(
        f"{short} is {long}" for short, long in _ABBREVIATIONS.items() if short in losses
    )
    first = "Method" if varying(results, ["method"]) else "Setting"
    return Table(
        name,
        title,
        " ".join(filter(None, caption)),
        [first, *about, *heads],
        rows,
        labels=1 + len(about),
        notes=[f"Among the losses, {spelled}."] if spelled else [],
        folded=fold_reason(results),
    )


def outcome(contest: Contest) -> str:
    """Which cell is the best on validation, and which of its rivals it beats on test."""
    ranked, metric = contest.measure.ranked(contest.results), contest.measure.metric
    if not ranked:
        return ""
    best, *rivals = ranked
    score = f"a test {metric.title} of {best.means[metric.test]:.{metric.digits}f}"
    score += " so far" * (not all(r.cell.skipped or has_ended(r) for r in contest.results))
    if not rivals:
        return f"On {contest.name}, “{contest.label(best)}” has {score}."
    text = f"On {contest.name}, the best on validation is “{contest.label(best)}”, with {score}."
    leads = {
        f"“{contest.label(rival)}”": lead
        for rival in rivals
        if not (best.diverged or rival.diverged)
        and (lead := contest.measure.lead(best, rival, among=len(rivals)))
    }
    sides = grouped(leads, lambda name: leads[name].side())
    if ahead := sides.get(1):
        text += f" It is ahead of {len(ahead)} of its {plural(len(rivals), 'rival')}."
    if close := sides.get(0):
        largest = max(max(-leads[name].low, leads[name].high) for name in close)
        text += f" It cannot be told from {_some(close)}: "
        text += f"the intervals allow a gap of up to {largest:.{metric.digits}f}."
    return f"{text} On test it is behind {_some(sides[-1])}." if -1 in sides else text


def _some(names: Sequence[str]) -> str:
    return joined(names) if len(names) <= _MOST_COLUMNS else f"{len(names)} of them"


class _Gaps:
    """The paired differences of one table, whose intervals hold together."""

    def __init__(self, contests: Sequence[Contest]) -> None:
        self._pairs = {
            id(result): (contest, reference)
            for contest in contests
            for result in contest.results
            if result.started and len(result.cell.seeds) > 1
            if (reference := contest.reference(result)) and reference is not result
        }
        self._count = sum(
            not (result.diverged or other.diverged) and bool(contest.measure.lead(result, other))
            for result in (result for contest in contests for result in contest.results)
            for contest, other in filter(None, [self._pairs.get(id(result))])
        )
        self._names = list(dict.fromkeys(c.label(other) for c, other in self._pairs.values()))

    def column(self) -> Columns:
        marked = {id(reference) for _, reference in self._pairs.values()}

        def gap(result: CellResult) -> TableEntry | str:
            if id(result) not in self._pairs:
                return TableEntry("reference", faint=True) if id(result) in marked else DASH
            contest, reference = self._pairs[id(result)]
            return contest.measure.gap(result, reference, among=max(self._count, 1))

        return {f"Gap in {self._metrics()}": gap} if self._pairs else {}

    def caption(self) -> str:
        if not self._pairs:
            return ""
        measure = next(iter(self._pairs.values()))[0].measure
        other = self._names[0] if len(self._names) == 1 else "the reference that is most like it"
        corrected = f", corrected for {self._count} comparisons" * (self._count > 1)
        return (
            f"A gap is a cell's score less that of {other}, paired by {measure.replicate}, with "
            f"its 95% interval{corrected}."
        )

    def _metrics(self) -> str:
        return listed((contest.measure.metric.title for contest, _ in self._pairs.values()), " or ")


def _can_win(result: CellResult, metric: Metric) -> bool:
    return metric.test in result.means and not result.diverged


def _shown(result: CellResult, metric: Metric) -> float:
    return round(result.means[metric.test], metric.digits)


def _with_status(result: CellResult, text: str, behind: Sequence[CellResult]) -> TableEntry:
    unlearned = "Its validation score is near that of guessing" * (has_learned(result) is False)
    entry = status_entry(result, text, reason=listed(filter(None, [result.shortfall, unlearned])))
    return replace(entry, verdict="", rule="", results=[r for r in behind if r.started])


def _loss(result: CellResult) -> str:
    """Empty where it is not known, and in `topk`, where all sorters train on the same."""
    record = next(iter(result.finished.values()), None)
    if record is None or record.kind == "topk":
        return ""
    settings = record.settings
    if record.kind == "ranking" and settings.get("loss") in _OF_RANKING:
        return _OF_RANKING[settings["loss"]]
    if settings.get("method") not in METHODS:
        return str(record.details.get("loss", OWN_LOSS))
    if "sigmoid" in settings and settings.get("standardize"):  # a network that adapts
        return RANK_LOSS
    return METHODS[settings["method"]].trains_on + " + hard" * bool(settings.get("hard_weight"))


def _value(key: str, result: CellResult) -> str:
    return value_name(key, result.cell.settings[key]) if key in result.cell.settings else ""


def _tuning(result: CellResult) -> str:
    return budget(result.cell) if result.started else ""


def _across(contests: Sequence[Contest]) -> list[str]:
    """The settings that run across the table: the problems, or a sweep's last axis."""
    results, keys = [r for c in contests for r in c.results], list(contests[0].same)
    if len(contests) == 1:
        swept = varying(results, contests[0].axes)
        keys = [key for key in swept[1:][-1:] if key != "method"]
    keys = varying(results, keys)
    columns = grouped(results, lambda result: label(settings_of(result), keys))
    rest = [key for key in telling_keys(results, contests[0].axes) if key not in keys]
    rows = set(map(naming(results, rest), results))
    is_full = "" not in columns and 3 * len(results) >= 2 * len(rows) * len(columns)
    return keys if is_full and 1 < len(columns) <= _MOST_COLUMNS else []


def _side_by_side(
    results: Sequence[CellResult],
    axes: Sequence[str],
    across: Sequence[str],
    about: Mapping[str, Callable[[CellResult], str]],
    figures: Columns,
) -> tuple[list[str], list[Row]]:
    """A block of rows for each figure."""
    name = naming(results, [key for key in telling_keys(results, axes) if key not in across])
    facts = {
        text: [listed(filter(None, map(fact, line)), " or ") or "–" for fact in about.values()]
        for text, line in grouped(results, name).items()
    }
    heads = list(dict.fromkeys(label(settings_of(result), across) for result in results))

    def place(cell: tuple[str, CellResult]) -> tuple[str, list[str], str]:
        heading, result = cell
        return heading, [name(result), *facts[name(result)]], label(settings_of(result), across)

    def entry(cell: tuple[str, CellResult]) -> TableEntry:
        return row(figures[cell[0]](cell[1])).entries[0]

    return heads, grid([(f, result) for f in figures for result in results], heads, place, entry)


def _setting(contests: Sequence[Contest]) -> str:
    """What all cells share."""
    results = [result for contest in contests for result in contest.results]
    keys = ["task", "n", "scorer"] if "n" in contests[0].same else ["task"]
    shared = [key for key in keys if not varying(results, [key])]
    steps = {result.cell.settings.get("steps", 0) for result in results}
    length = plural(steps.pop(), "step") if len(steps) == 1 and all(steps) else ""
    return sentence(" · ".join(filter(None, [label(results[0].cell.settings, shared), length])))


def _scores(
    contests: Sequence[Contest], metrics: Sequence[Metric], about: Mapping[str, object]
) -> str:
    results = [result for contest in contests for result in contest.results if result.started]
    if not results:
        return ""
    percent = [metric.title for metric in metrics if metric.percent]
    unit = " in percent" if len(percent) == len(metrics) else f" ({joined(percent)} in percent)"
    seeds = counted((len(r.finished | r.diverged) for r in results), contests[0].measure.replicate)
    spread = "as mean ± standard deviation over" if any(r.deviations for r in results) else "from"
    sizes = {c.name: listed(filter(None, map(_test_size, c.results)), " or ") for c in contests}
    size = sizes.popitem()[1] if len(set(sizes.values())) == 1 else ""
    text = f"Test scores{unit * bool(percent)}{f' on {size}' * bool(size)}, {spread} {seeds}"
    text += ", with the best in bold." if len(results) > len(contests) else "."
    text += "".join(f" {name} is tested on {x}." for name, x in sizes.items() if x and not size)
    if "Tuning" not in about and any(result.cell.search for result in results):
        text += f" Each cell was tuned on validation, with {listed(map(_tuning, results), ' or ')}."
    return text


def _test_size(result: CellResult) -> str | None:
    if found := image_interval(result):
        return f"{found[1]:,} images"
    for record in runs_of([result])[:1]:
        if record.data and record.kind in KINDS:
            return KINDS[record.kind].tested_on(record.settings, record.data.get("facts", {}))
    return None
