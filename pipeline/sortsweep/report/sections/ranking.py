"""The report's part for the kind `ranking`: each study's methods, side by side."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sortsweep.experiments.ranking.kind import FOLDS
from sortsweep.planning.notices import budget
from sortsweep.report.evidence.claims import OURS, Claim, Hypothesis, judge
from sortsweep.report.evidence.comparing import Comparison, Contest, contests, difference
from sortsweep.report.rendering.document import Content, Section, Table
from sortsweep.report.results import (
    ProfileResults,
    grouped,
    has_ended,
    runs_of,
    telling_keys,
    varying,
)
from sortsweep.report.sections import spread
from sortsweep.report.sections.comparison import comparison_table
from sortsweep.report.sections.contribution import Contribution, study_rows
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.results import CellResult, summarise_cell
from sortsweep.text import plural

# A standard fold tests on one part and trains on three, as a four-fold cross-validation would.
_FOLDS_OF_EQUAL_OVERLAP = FOLDS - 1


def tasks(profile: ProfileResults) -> Iterator[tuple[str, str, Contest, Sequence[CellResult]]]:
    """For each study and data set: a name, a title, the rows of its table, and their cells."""
    for study in profile.of_kind("ranking"):
        found = contests(study, same=["task"])
        for cells in found:
            task, several = cells.results[0].cell.settings["task"], len(found) > 1
            name, title = study.name + f"_{task}" * several, study.title + f" on {task}" * several
            yield name, title, _over_folds(cells), cells.results


def contribute(profile: ProfileResults) -> Contribution:
    contents: list[Content] = []
    claims = []
    for name, title, contest, cells in tasks(profile):
        contents += [_table(name, title, contest, cells), *_notes(cells)]
        contents += spread.figures(f"study_{name}", title, [contest])
        claims += _claims(name, cells[0].cell.settings["task"], contest)
        if not varying(cells, ["fold"]):
            keys, heading = telling_keys(cells, contest.axes), f"Learning curves: {title}"
            contents += learning_curves(f"curves_study_{name}", heading, cells, [], keys)
    cell_rows = study_rows(*profile.of_kind("ranking"))
    return Contribution([Section("Ranking", contents)], claims, cell_rows)


def _row(result: CellResult) -> frozenset[object]:
    """By the axes alone: a search may settle on other values in each fold."""
    return frozenset({**result.cell.axes, "fold": None, "baseline": result.cell.baseline}.items())


def _over_folds(contest: Contest) -> Contest:
    """Cells that differ in their fold alone become one, whose replicates are the folds."""
    # The table has a column for the loss, so a name needs it only where a method has several.
    methods = grouped(contest.results, lambda result: result.cell.settings["method"]).values()
    said = ["fold"] if any(varying(alike, ["loss"]) for alike in methods) else ["fold", "loss"]
    axes = [key for key in contest.axes if key not in said]
    if not varying(contest.results, ["fold"]):
        return replace(contest, axes=axes)
    rows = grouped(contest.results, _row)
    measure = replace(contest.measure, folds=_FOLDS_OF_EQUAL_OVERLAP)
    return replace(contest, results=list(map(_pooled, rows.values())), axes=axes, measure=measure)


def _pooled(results: Sequence[CellResult]) -> CellResult:
    """A fold counts once all its seeds have ended, with their mean."""
    records = {}
    for result in filter(has_ended, results):
        record = next(iter((result.diverged or result.finished).values()))
        records[str(result.cell.settings["fold"])] = replace(record, metrics=result.means)
    folds = [result.cell.settings["fold"] for result in results]
    cell = next((r for r in results if not has_ended(r)), results[0]).cell
    return summarise_cell(replace(cell, seeds=folds, runs=list(map(str, folds))), "fold", records)


def _sides(contest: Contest) -> tuple[list[CellResult], list[CellResult]]:
    """The rows that have all their runs: those that train through a sorter, and the others."""
    whole = [result for result in contest.results if len(result.finished) == len(result.cell.seeds)]
    sides = grouped(whole, lambda result: "loss" in result.cell.settings)
    return sides.get(True, []), sides.get(False, [])


def _table(name: str, title: str, contest: Contest, cells: Sequence[CellResult]) -> Table:
    best, rows = contest.measure.best(_sides(contest)[1]), grouped(cells, _row)
    widened = (
        "Folds share training lists, so intervals are widened by Nadeau and Bengio's correction."
    )
    return comparison_table(
        f"study_{name}",
        title,
        [contest.against(lambda result: result is best)],
        widened * bool(contest.measure.folds),
        behind=lambda result: rows[_row(result)],
    )


def _notes(cells: Sequence[CellResult]) -> list[str]:
    seeds = "The intervals allow for chance in training, but not in the test lists."
    notes = [seeds * (not varying(cells, ["fold"])), _nothing_relevant(cells)]
    return [" ".join(notes).strip()] if runs_of(cells) else []


def _nothing_relevant(cells: Sequence[CellResult]) -> str:
    """Published figures differ by how they count such lists, so the reader needs their share."""
    facts = {r.settings.get("fold"): r.data["facts"] for r in runs_of(cells) if r.data}.values()
    total = sum(each["lists"]["test"] for each in facts)
    empty = sum(each["nothing_relevant"]["test"] for each in facts)
    if not empty:
        return f"Each of the {plural(total, 'test list')} has something relevant." if total else ""
    return (
        f"Nothing is relevant in {empty:,} of the {total:,} test lists, and there NDCG counts as "
        f"0. Counting it as 1, as LightGBM does, would add {empty / total:.3f} to each NDCG, and "
        f"leaving them out would multiply it by about {total / (total - empty):.2f}."
    )


def _claims(name: str, task: str, contest: Contest) -> list[Claim]:
    """Whether the sorter that is best on validation leads every row without a sorter."""
    (sorters, plain), metric = _sides(contest), contest.measure.metric
    best = contest.measure.best(sorters)
    if best is None or not plain:
        return []
    hypothesis = Hypothesis(
        f"claim_ranking_{name}",
        f"On {task}, training through a sorter ranks better than the usual methods do",
        OURS,
        f"Test {metric.title} of {contest.label(best)} less that of a method without a sorter",
        contest.measure,
    )
    rivals = [Comparison(contest.label(other), {task: difference(best, other)}) for other in plain]
    claim = judge(hypothesis, rivals)
    finding = (
        f"{contest.label(best)}, the best sorter on validation, has a test {metric.title} of "
        f"{best.means[metric.test]:.{metric.digits}f}. {claim.finding}"
    )
    # No published protocol exists that these runs could be full or reduced against.
    runs = plural(len(best.finished), contest.measure.replicate)
    return [replace(claim, finding=finding, protocol=f"{runs} a method; {budget(best.cell)}.")]
