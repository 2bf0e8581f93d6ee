"""The layouts that tables of cells share: a grid, and a list of metrics."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from sortsweep.report.names import key_name, value_name
from sortsweep.report.rendering.document import DASH, Row, Table, TableEntry, row
from sortsweep.report.results import StudyResults, grouped, settings_of
from sortsweep.report.sections.entries import (
    fold_reason,
    status_entry,
)

Cell = TypeVar("Cell")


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
