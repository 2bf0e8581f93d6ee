"""The table of a user's own study, beside the baselines of the study that it extends."""

from collections.abc import Mapping, Sequence

from sortsweep.planning.notices import budget, unequal_budgets
from sortsweep.report.evidence.comparing import measure_of
from sortsweep.report.names import IDENTITY, key_name, label, sentence, value_name
from sortsweep.report.rendering.document import Content, Table, TableEntry, letters
from sortsweep.report.results import StudyResults, by_label, metrics_of, settings_of, varying
from sortsweep.report.sections.contribution import study_rows
from sortsweep.report.sections.curves import learning_curves
from sortsweep.report.sections.entries import first_and_others, fold_reason, score_entry, seeds_text
from sortsweep.report.sections.layouts import grid
from sortsweep.store.results import CellResult

_MOST_COLUMNS = 8
_PAIRED = (
    "Under a baseline, “A:” gives row A's {} less the baseline's, paired by seed, with its 95% "
    "interval. A baseline is paired with the rows whose settings are nearest to its own."
)


def contents(study: StudyResults) -> list[Content]:
    name, title = f"curves_study_{study.name}", f"Learning curves: {study.title}"
    row_keys, column_keys = _keys(study)
    return [table(study), *learning_curves(name, title, study.results, column_keys, row_keys)]


def _keys(study: StudyResults) -> tuple[list[str], list[str]]:
    """Of the rows and the columns. These are tasks and lengths, or the last axis, if few enough."""
    keys = varying(study.results, [*IDENTITY, *study.manifest.axes])
    columns = [key for key in keys if key in ("task", "n")]
    # A row is compared with the baselines in its column, so only the problem may change along it.
    if not any(result.cell.baseline for result in study.results):
        last = [key for key in keys[-1:] if all(key in settings_of(r) for r in study.results)]
        choices = (each for each in (columns, last) if 0 < len(each) < len(keys))
        columns = next((c for c in choices if len(by_label(study.results, c)) <= _MOST_COLUMNS), [])
    return [key for key in keys if key not in columns] or ["method"], columns


def table(study: StudyResults, title: str = "") -> Table:
    manifest, (row_keys, column_keys) = study.manifest, _keys(study)
    results = sorted(study.results, key=lambda result: result.cell.baseline)
    is_paired = any(result.cell.baseline for result in results)
    own = by_label((result for result in results if not result.cell.baseline), row_keys)
    letter = {name: letters(index).upper() for index, name in enumerate(own)}

    def place(result: CellResult) -> tuple[str, list[str], str]:
        settings = settings_of(result)
        name, column = label(settings, row_keys), label(settings, column_keys)
        if result.cell.baseline:
            return f"Baselines from {manifest.extends}", [name], column
        if is_paired:
            return "Yours", [f"{letter[name]}. {name}"], column
        return "", [value_name(key, settings.get(key)) for key in row_keys], column

    def entry(result: CellResult) -> TableEntry:
        if not result.started:
            return score_entry(result)
        tuned = f"tuned with {budget(result.cell)}" if result.cell.search else ""
        rivals = {letter[n]: r for n in own for r in own[n] if place(r)[2] == place(result)[2]}
        gaps = _gaps(result, rivals, row_keys) if result.cell.baseline else []
        reduced = ", reduced" * (result.status != "diverged" and bool(result.cell.departures))
        return score_entry(result, [seeds_text(result) + reduced, tuned, *gaps])

    same = dict.fromkeys(k for k in (*IDENTITY, *manifest.axes) if k not in row_keys + column_keys)
    fixed = sentence(label(settings_of(results[0]), same)) if results else ""
    metrics, columns = metrics_of(results), by_label(study.results, column_keys)
    scores = first_and_others([metric.label for metric in metrics])
    unit = " in percent" if all(metric.percent for metric in metrics) else ""
    caption = f"{fixed} Test {scores}{unit}, as mean ± deviation over seeds.".strip()
    if is_paired:
        caption += f" {_PAIRED.format(metrics[0].label)}"
    if budgets := unequal_budgets(manifest):
        caption += f" Note that {budgets}"
    labels = [""] if is_paired else list(map(key_name, row_keys))
    return Table(
        f"study_{study.name}",
        title or study.title,
        caption,
        [*labels, *(column or scores for column in columns)],
        grid(results, columns, place, entry),
        labels=len(labels),
        folded=fold_reason(results),
        data=study_rows(study),
    )


def _gaps(baseline: CellResult, own: Mapping[str, CellResult], keys: Sequence[str]) -> list[str]:
    distances = {letter: len(varying([baseline, result], keys)) for letter, result in own.items()}
    return [
        f"{letter}: {gap}"
        for letter, result in own.items()
        if distances[letter] == min(distances.values())
        and (gap := measure_of([result]).gap(result, baseline))
    ]
