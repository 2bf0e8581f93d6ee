"""Where each study stands: how much of it is done, and its best cell so far."""

from collections.abc import Sequence
from dataclasses import dataclass

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.snapshot import Snapshot
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import Manifest, ManifestCell
from sortsweep.store.progress import RunProgress
from sortsweep.store.results import summarise


@dataclass(frozen=True)
class Best:
    """The cell with the highest validation score, or before any has ended, the tuning run.

    Attributes:
        cell: Its values on the axes along which the study varies.
        test: The cell's headline score as a table shows it. A tuning run has none.
    """

    cell: Settings
    metric: str
    score: float
    test_metric: str | None = None
    test: str | None = None
    status: str = "tuning"


@dataclass(frozen=True)
class StudyStatus:
    """All the counts are of runs, except `out_of_date` and `skipped`, which count cells."""

    study: str
    runs: int
    done: int
    diverged: int
    tuning_runs: int
    tuning_done: int
    running: list[RunProgress]
    failed: dict[str, str]  # the cause, by the run's name
    out_of_date: int
    skipped: int
    best: Best | None


def status_of(
    manifest: Manifest, found: Snapshot, running: Sequence[RunProgress] = ()
) -> StudyStatus:
    records, names = found.records, set(manifest.run_names())
    cells = [cell for cell in manifest.cells if not cell.skipped]
    final = [records[run] for cell in cells for run in cell.runs if run in records]
    searches = [cell.search for cell in cells if cell.search]
    now = [each for each in running if each.run in names or each.study == manifest.study]
    unfinished = (r for r in sorted(names) if r not in records or records[r].outcome == "stopped")
    return StudyStatus(
        study=manifest.study,
        runs=sum(len(cell.seeds) for cell in cells),
        done=sum(record.outcome != "stopped" for record in final),
        diverged=sum(record.outcome == "diverged" for record in final),
        tuning_runs=sum(search.budget for search in searches),
        tuning_done=sum(trial.run in records for search in searches for trial in search.trials),
        running=now,
        failed={run: cause for run in unfinished if (cause := found.read.store.failure(run))},
        out_of_date=sum(bool(cell.out_of_date) for cell in cells),
        skipped=len(manifest.cells) - len(cells),
        best=_best(manifest, found, now),
    )


def _best(manifest: Manifest, found: Snapshot, running: Sequence[RunProgress]) -> Best | None:
    kind = KINDS[manifest.kind]
    if not kind.searchable:
        return None
    cells = [cell for cell in manifest.cells if not cell.skipped]
    varying = [key for key in manifest.axes if len({cell.axes.get(key) for cell in cells}) > 1]

    def place(cell: ManifestCell) -> Settings:
        return {key: cell.axes[key] for key in varying if key in cell.axes}

    candidates = []
    for result in summarise(manifest, found.records):
        cell = result.cell
        if (metric := kind.objective(cell.settings)) in result.means:
            test = kind.headline(cell.settings)[0]
            score = round(result.means[metric], 4)
            candidates.append(
                Best(place(cell), metric, score, test, result.text(test), result.status)
            )
    candidates = candidates or [
        Best(place(cell) | trial.values, cell.search.objective, trial.score)
        for cell in cells
        if cell.search
        for trial in cell.search.trials
        if trial.score is not None
    ]
    candidates = candidates or [
        Best(
            {key: each.settings[key] for key in varying if key in each.settings},
            kind.objective(each.settings),
            each.best_score,
            status="running",
        )
        for each in running
        if each.best_score is not None
    ]
    return max(candidates, key=lambda best: best.score, default=None)
