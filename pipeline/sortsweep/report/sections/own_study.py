"""The table of a user's own study, beside the baselines of the study that it extends."""

from collections.abc import Sequence
from dataclasses import replace

from sortsweep.report.campaign import Study, settings_of
from sortsweep.report.document import Entry, Figure, Table, letters, row
from sortsweep.report.entries import accuracy_entry, why_not_run
from sortsweep.report.intervals import ACCURACY_RESOLUTION, differences, t_interval
from sortsweep.report.names import label, sentence
from sortsweep.report.pivot import Pivot, choose_columns, pivot, varying
from sortsweep.report.sections.curves import learning_curves
from sortsweep.results import CellResult

_IDENTITY = ("task", "n", "scorer", "method")
_PAIRED = (
    "Under a baseline, “A − this” is row A's acc_em less the baseline's, paired by seed, with its "
    "95% interval. A baseline is paired with the rows whose settings are nearest to its own."
)


def _layout(study: Study) -> Pivot:
    results = sorted(study.results, key=lambda result: not result.cell.baseline)
    keys = varying(results, [*_IDENTITY, *study.manifest.axes])
    columns = choose_columns(results, keys)
    if any(result.cell.baseline for result in results):
        # A row is compared with those in its column, so only the problem may change along it.
        columns = [key for key in keys if key in ("task", "n")]
    return pivot(results, [key for key in keys if key not in columns] or ["method"], columns)


def table(study: Study, title: str = "") -> Table:
    layout, manifest = _layout(study), study.manifest
    paired = any(line.baseline for line in layout.rows)
    own = [line for line in layout.rows if not line.baseline]
    names = {id(line): letters(index).upper() for index, line in enumerate(own)}
    contenders = {
        column: {names[id(line)]: line.cells[column] for line in own if column in line.cells}
        for column in layout.columns
    }

    rows = []
    for line in layout.rows:
        entries = []
        for column in layout.columns:
            result = line.cells.get(column)
            entry = accuracy_entry(result) if result else Entry("–", faint=True)
            if result and line.baseline:
                gaps = _gaps(result, contenders[column], layout.row_keys)
                entry = replace(entry, details=[*entry.details, *gaps])
            entries.append(entry)
        group = f"Baselines from {manifest.extends}" if line.baseline else study.name
        name = [names.get(id(line), "")] if paired else []
        rows.append(row(*name, *line.labels, *entries, group=group if paired else ""))

    shown = {*layout.row_keys, *layout.column_keys}
    first = settings_of(study.results[0]) if study.results else {}
    fixed = sentence(
        label(first, [key for key in (*_IDENTITY, *manifest.axes) if key not in shown])
    )
    caption = f"{fixed} Test acc_em (acc_ew) in percent, as mean ± deviation over seeds.".strip()
    started = any(result.status != "not_run" for result in study.results)
    return Table(
        f"study_{study.name}",
        title or manifest.title or study.name,
        f"{caption} {_PAIRED}" if paired else caption,
        [*(["Row"] if paired else []), *layout.header("acc_em (acc_ew)")],
        rows,
        labels=len(layout.row_keys) + paired,
        folded="" if started else why_not_run([result.reason for result in study.results]),
    )


def _gaps(baseline: CellResult, own: dict[str, CellResult], keys: Sequence[str]) -> list[str]:
    theirs = settings_of(baseline)
    distances = {
        name: sum(settings_of(result).get(key) != theirs.get(key) for key in keys)
        for name, result in own.items()
    }
    nearest = min(distances.values(), default=0)
    gaps = []
    for name, result in own.items():
        if distances[name] > nearest or "not_run" in (result.status, baseline.status):
            continue
        sample = list(differences([(1, result), (-1, baseline)], "test_em").values())
        interval = t_interval(sample, resolution=ACCURACY_RESOLUTION)
        gap = interval.text() if interval else "needs two shared seeds"
        gaps.append(
            f"{name} − this: {'a seed diverged' if result.diverged or baseline.diverged else gap}"
        )
    return gaps


def curves(study: Study) -> list[Figure]:
    layout = _layout(study)
    return learning_curves(
        f"curves_study_{study.name}",
        f"Learning curves of {study.name}",
        study.results,
        layout.column_keys,
        layout.row_keys,
    )
