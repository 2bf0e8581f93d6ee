"""The table of a user's own study, beside the baselines of the study that it extends."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sortsweep.planning.notices import budget, unequal_budgets
from sortsweep.report.campaign import StudyResults, metrics_of, settings_of
from sortsweep.report.document import Entry, Figure, Row, Table, letters, row
from sortsweep.report.entries import (
    accuracy_entry,
    first_and_others,
    fold_reason,
    paired_gap,
    study_rows,
)
from sortsweep.report.names import IDENTITY, label, sentence
from sortsweep.report.pivot import Pivot, choose_columns, pivot, varying
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.results import CellResult

_PAIRED = (
    "Under a baseline, “A:” gives row A's {} less the baseline's, paired by seed, with its 95% "
    "interval. A baseline is paired with the rows whose settings are nearest to its own."
)


def _has_baselines(study: StudyResults) -> bool:
    return any(result.cell.baseline for result in study.results)


def _layout(study: StudyResults) -> Pivot:
    keys = varying(study.results, [*IDENTITY, *study.manifest.axes])
    columns = choose_columns(study.results, keys)
    if _has_baselines(study):
        # A row is compared with those in its column, so only the problem may change along it.
        columns = [key for key in keys if key in ("task", "n")]
    return pivot(study.results, [key for key in keys if key not in columns] or ["method"], columns)


def table(study: StudyResults, title: str = "") -> Table:
    layout, manifest = _layout(study), study.manifest
    shown = {*layout.row_keys, *layout.column_keys}
    same = [key for key in dict.fromkeys([*IDENTITY, *manifest.axes]) if key not in shown]
    fixed = sentence(label(settings_of(study.results[0]), same)) if study.results else ""
    metrics = metrics_of(study.results)
    scores = first_and_others([metric.label for metric in metrics])
    unit = " in percent" if all(metric.percent for metric in metrics) else ""
    caption = f"{fixed} Test {scores}{unit}, as mean ± deviation over seeds.".strip()
    header, labels = layout.header(scores), len(layout.row_keys)
    if _has_baselines(study):
        rows = _paired_rows(study, layout)
        header, labels = ["", *header[labels:]], 1
        caption += f" {_PAIRED.format(metrics[0].label)}"
        if budgets := unequal_budgets(manifest):
            caption += f" Note that {budgets}"
    else:
        rows = [
            row(*line.labels, *(_entry(line.cells.get(column)) for column in layout.columns))
            for line in layout.rows
        ]
    return Table(
        f"study_{study.name}",
        title or study.title,
        caption,
        header,
        rows,
        labels=labels,
        folded=fold_reason(study.results),
        data=study_rows(study),
    )


def _entry(result: CellResult | None) -> Entry:
    if result is None:
        return Entry("–", faint=True)
    entry = accuracy_entry(result)
    tuned = [f"tuned with {budget(result.cell)}"] if result.cell.search and result.started else []
    return replace(entry, details=[*entry.details, *tuned])


def _paired_rows(study: StudyResults, layout: Pivot) -> list[Row]:
    own = {
        letters(index).upper(): line.cells
        for index, line in enumerate(line for line in layout.rows if not line.baseline)
    }

    def name(cells: Mapping[str, CellResult]) -> str:
        return label(settings_of(next(iter(cells.values()))), layout.row_keys)

    rows = [
        row(f"{letter}. {name(cells)}", *map(_entry, map(cells.get, layout.columns)), group="Yours")
        for letter, cells in own.items()
    ]
    for cells in (line.cells for line in layout.rows if line.baseline):
        entries = []
        for column in layout.columns:
            rivals = {letter: found[column] for letter, found in own.items() if column in found}
            gaps = _gaps(cells[column], rivals, layout.row_keys) if column in cells else []
            entry = _entry(cells.get(column))
            entries.append(replace(entry, details=[*entry.details, *gaps]))
        rows.append(row(name(cells), *entries, group=f"Baselines from {study.manifest.extends}"))
    return rows


def _gaps(baseline: CellResult, own: Mapping[str, CellResult], keys: Sequence[str]) -> list[str]:
    theirs = settings_of(baseline)
    distances = {
        letter: sum(settings_of(result).get(key) != theirs.get(key) for key in keys)
        for letter, result in own.items()
    }
    nearest = min(distances.values(), default=0)
    return [
        f"{letter}: {paired_gap(result, baseline)}"
        for letter, result in own.items()
        if distances[letter] == nearest and result.started and baseline.started
    ]


def curves(study: StudyResults) -> list[Figure]:
    layout = _layout(study)
    return learning_curves(
        f"curves_study_{study.name}",
        f"Learning curves: {study.title}",
        study.results,
        layout.column_keys,
        layout.row_keys,
    )
