"""The layouts that tables of cells share: a grid, a comparison and a list of metrics."""

import itertools
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from sortsweep.parts.tasks.task import Metric
from sortsweep.report.evidence.comparing import Contest
from sortsweep.report.names import key_name, value_name
from sortsweep.report.rendering.document import DASH, Row, Table, TableEntry, row
from sortsweep.report.results import StudyResults, grouped, mean_seconds, metrics_of, settings_of
from sortsweep.report.sections.entries import (
    fold_reason,
    score_entry,
    score_text,
    status_entry,
)
from sortsweep.store.results import CellResult

Cell = TypeVar("Cell")
Columns = Mapping[str, Callable[[CellResult], TableEntry | str]]  # by their headings

TIME: Columns = {"Time": lambda r: f"{mean_seconds(r):,.1f} s" if r.finished else DASH}


def grid(
    cells: Iterable[Cell],
    columns: Iterable[str],
    place: Callable[[Cell], tuple[str, Sequence[str], str]],
    entry: Callable[[Cell], TableEntry],
) -> list[Row]:
    """`place` gives a cell's group of rows, the labels of its row, and its column."""
    rows = []
    for group, members in grouped(cells, lambda cell: place(cell)[0]).items():
        for labels, line in grouped(members, lambda cell: tuple(place(cell)[1])).items():
            found = grouped(line, lambda cell: place(cell)[2])
            entries = [map(entry, found.get(column, [])) for column in columns]
            # Cells whose labels read the same each get a row, so that none is hidden.
            repeats = itertools.zip_longest(*entries, fillvalue=DASH)
            rows += [row(*labels, *repeat, group=group) for repeat in repeats]
    return rows


def comparison_table(
    name: str,
    title: str,
    caption: str,
    contests: Sequence[Contest],
    *,
    against: Callable[[Contest, CellResult], CellResult | None] | None = None,
    label: Callable[[Contest, CellResult], TableEntry | str] = Contest.label,
    columns: Columns | None = None,
    metrics: Sequence[Metric] = (),
    behind: Callable[[CellResult], Sequence[CellResult]] = lambda result: [result],
) -> Table:
    """A row for each cell, with its scores and its gap to another cell of its contest.

    Args:
        caption: It says which cell that is, and explains the further `columns`.
        against: Gives that cell. Without it, no gaps are shown.
        metrics: The test scores to show, if they are not those of the cells' task.
        behind: The cells whose runs a row links to, if it pools several.
    """
    results = [result for contest in contests for result in contest.results]
    measure, metrics, columns = contests[0].measure, metrics or metrics_of(results), columns or {}
    metric, replicate = measure.metric, measure.replicate
    rows = [
        row(
            label(contest, result),
            score_text(result, metric.valid, metric.digits),
            replace(
                score_entry(result, metrics=metrics[:1]),
                results=[r for r in behind(result) if r.started],
            ),
            *(score_text(result, other.test, other.digits) for other in metrics[1:]),
            *([contest.measure.gap(result, against(contest, result)) or DASH] if against else []),
            *(column(result) for column in columns.values()),
            result.count(),
            group=contest.name,
        )
        for contest in contests
        for result in contest.results
    ]
    rule = f"Mean ± deviation over {replicate}s{', in percent' * metric.percent}."
    if against:
        rule += (
            f" A gap is in test {metric.title}, paired by {replicate}, with a 95% interval that is "
            "not corrected for the number of rows."
        )
    scores = [f"Validation {metric.title}", *(f"Test {each.title}" for each in metrics)]
    header = ["Cell", *scores, *["Gap [95%]"] * bool(against), *columns, f"{replicate.title()}s"]
    return Table(name, title, f"{rule} {caption}", header, rows, folded=fold_reason(results))


def metrics_table(study: StudyResults) -> Table:
    """Every metric of every cell, for a kind of experiment that has no section of its own."""
    manifest, results = study.manifest, study.results
    metrics = dict.fromkeys(name for result in results for name in result.means)
    rows = [
        row(
            *(value_name(key, settings_of(result).get(key)) for key in manifest.axes),
            *map(result.text, metrics),
            result.count(),
            status_entry(result, result.status),
        )
        for result in results
    ]
    return Table(
        f"study_{study.name}",
        study.title,
        f"Mean ± deviation over {manifest.replicate}s.",
        [*map(key_name, manifest.axes), *metrics, f"{manifest.replicate.title()}s", "Status"],
        rows,
        labels=len(manifest.axes),
        folded=fold_reason(results),
    )
