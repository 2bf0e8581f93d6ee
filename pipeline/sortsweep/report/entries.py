"""A cell's result as an entry of a table, and as a row of cells.csv."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.snapshot import BARE_STORE
from sortsweep.report.campaign import StudyResults, metrics_of, settings_of
from sortsweep.report.document import Entry
from sortsweep.report.intervals import differences, share_interval, t_interval
from sortsweep.report.learning import NOT_LEARNED, has_learned
from sortsweep.report.names import is_fragments, listed, sentence
from sortsweep.store.results import CellResult

CELL_COLUMNS = (
    *("table", "task", "n", "method", "scorer", "status", "seeds"),
    *("acc_em", "acc_em_std", "acc_ew", "acc_ew_std", "published_em", "published_ew", "reason"),
    *("verdict", "study", "steepness", "lr", "log10_lr", "hard_weight", "steps"),
    *("planned_seeds", "diverged_seeds", "baseline"),
)


def not_run(reason: str) -> Entry:
    return Entry("not run", note=f"Not run: {reason}", faint=True)


def status_entry(result: CellResult, text: str, details: Sequence[str] = ()) -> Entry:
    """`text`, with a footnote that says how the cell falls short, if it does."""
    if result.status == "out_of_date":
        return Entry("out of date", note=f"Out of date: {result.reason}", faint=True)
    if not result.started:
        return not_run(result.reason)
    note = f"Reduced: {result.reason}" if result.status == "reduced" else result.reason
    note = "; ".join(filter(None, [note, why_unchecked(result)]))
    verdict = NOT_LEARNED if has_learned(result) is False else ""
    text = text if result.finished else "diverged"
    return Entry(text, details, verdict, note, results=[result])


def why_unchecked(result: CellResult) -> str:
    # For a store by itself, the notice at the top of the page speaks for every cell.
    why = result.cell.unchecked
    return "" if why in (None, BARE_STORE) else f"not checked, because {why}"


def first_and_others(texts: Sequence[str]) -> str:
    """Such as "acc_em (acc_ew)"."""
    return f"{texts[0]} ({', '.join(texts[1:])})" if len(texts) > 1 else "".join(texts)


def accuracy_entry(result: CellResult) -> Entry:
    """The test score on each metric of the cell's task."""
    scores = [result.text(metric.test, metric.digits) for metric in metrics_of([result])]
    entry = status_entry(result, first_and_others(scores))
    if not result.started:
        return entry
    details = [seeds_text(result)]
    if images := _few_test_images(result):
        interval = share_interval(result.means["test_em"], images)
        details.insert(0, f"[{interval.low:.1f}, {interval.high:.1f}] on {images:,} images")
    return replace(entry, details=[*tested_on(result), *details])


def tested_on(result: CellResult) -> list[str]:
    """For a user's own data, a detail such as "on 5 test items"."""
    record = next(iter(result.finished.values()), None)
    if not (record and record.data and record.kind in KINDS):
        return []
    size = KINDS[record.kind].tested_on(record.settings, record.data.get("facts", {}))
    return [f"on {size}"] if size else []


def _few_test_images(result: CellResult) -> int | None:
    """Their number, if a sequence is one image's tiles and the test has to repeat images."""
    record = next(iter(result.finished.values()), None)
    if not (record and record.data and is_fragments(record.settings)):
        return None
    images: int = record.data["facts"]["test"]
    return images if images < record.settings["test_sequences"] else None


def paired_gap(result: CellResult, other: CellResult) -> str:
    """The lead in the task's first metric over the other cell, with its interval."""
    if result.diverged or other.diverged:
        return "a seed diverged"
    if False in map(has_learned, (result, other)):
        return "a cell has not learned"
    metric = metrics_of([result])[0]
    sample = list(differences([(1, result), (-1, other)], metric.test).values())
    interval = t_interval(sample, resolution=10.0**-metric.digits)
    return interval.text(metric.digits) if interval else "needs 2 shared seeds"


def cpu_minutes(result: CellResult) -> float | None:
    """Of one run, on average. It says little about a run on a GPU."""
    runs = (record for record in result.finished.values() if not record.hardware.get("gpu"))
    seconds = [record.details["cpu_seconds"] for record in runs if "cpu_seconds" in record.details]
    return round(statistics.fmean(seconds) / 60, 3) if seconds else None


def seeds_text(result: CellResult) -> str:
    planned = len(result.cell.seeds)
    done = f"{len(result.finished)} of " if len(result.finished) < planned else ""
    text = f"{done}{planned} seed{'s' if planned != 1 else ''}"
    if result.diverged:
        return f"{text}, {len(result.diverged)} diverged"
    return f"{text}, reduced" if result.cell.reductions else text


def why_not_run(reasons: Sequence[str]) -> str:
    return sentence(f"Not run: {listed(reason.rstrip('.') for reason in reasons)}")


def why_no_result(results: Sequence[CellResult]) -> str:
    stale = [result.reason for result in results if result.status == "out_of_date"]
    others = [result.reason for result in results if result.status != "out_of_date"]
    parts = [stale and sentence(f"Out of date: {listed(stale)}"), others and why_not_run(others)]
    return " ".join(part for part in parts if part)


def fold_reason(results: Sequence[CellResult]) -> str:
    """Why a table of these cells is folded away, or "" if one of them has or had a result."""
    return why_no_result(results) if all(r.status == "not_run" for r in results) else ""


def cell_row(table: str, study: str, result: CellResult) -> dict[str, object]:
    """The cell with its settings, and the mean and deviation of each metric."""
    row: dict[str, object] = {
        "table": table,
        "study": study,
        "status": result.status,
        "reason": result.reason,
        "seeds": len(result.finished),
        "planned_seeds": len(result.cell.seeds),
        "diverged_seeds": len(result.diverged),
        "baseline": result.cell.baseline,
        "cpu_minutes": cpu_minutes(result),
        "checked": not result.cell.unchecked if result.started else None,
        "learned": has_learned(result),
        "tuning_trials": result.cell.search.budget if result.cell.search else None,
    }
    if images := _few_test_images(result):
        interval = share_interval(result.means["test_em"], images)
        row |= {"acc_em_low": round(interval.low, 2), "acc_em_high": round(interval.high, 2)}
    labels = {metric.test: metric.label for metric in metrics_of([result])}
    for suffix, figures in (("", result.means), ("_std", result.deviations)):
        row |= {labels.get(m, m) + suffix: float(f"{x:.8g}") for m, x in figures.items()}
    taken = {*row, "verdict", "published_em", "published_ew"}
    return row | {f"setting_{k}" if k in taken else k: v for k, v in settings_of(result).items()}


def study_rows(study: StudyResults, table: str | None = None) -> list[dict[str, object]]:
    return [cell_row(table or study.manifest.table, study.name, r) for r in study.results]
