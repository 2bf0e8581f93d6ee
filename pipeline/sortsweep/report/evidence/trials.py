"""The trials of a study's searches, as tables and plots need them."""

from dataclasses import dataclass, replace

from sortsweep.report.results import ProfileResults, StudyResults, naming, varying
from sortsweep.settings.values import Settings
from sortsweep.store.manifests import SearchSummary

FEWEST_FOR_IMPORTANCE = 8  # with fewer scores, the shares are mostly chance


@dataclass(frozen=True)
class ScoredTrial:
    number: int  # from 1
    values: Settings
    score: float
    whole: bool  # it has had all its steps


@dataclass(frozen=True)
class SearchHistory:
    cell: str
    settings: Settings
    summary: SearchSummary
    scored: list[ScoredTrial]
    diverged: list[int]  # the trials' numbers

    def best_so_far(self) -> dict[int, float]:
        """After each whole trial, by its number."""
        best: dict[int, float] = {}
        top = float("-inf")
        for trial in self.scored:
            if trial.whole:
                best[trial.number] = top = max(top, trial.score)
        return best


def searches(study: StudyResults, profile: ProfileResults) -> list[SearchHistory]:
    """The study's own. Those of its baselines are shown with the study that they come from."""
    tuned = [r for r in study.results if r.cell.search and not (r.cell.skipped or r.cell.baseline)]
    keys = varying(tuned, study.manifest.axes) or study.manifest.axes
    name = naming(tuned, keys)
    return [
        _search(name(result) or study.name, result.cell.settings, result.cell.search, profile)
        for result in tuned
        if result.cell.search
    ]


def _search(
    cell: str, settings: Settings, summary: SearchSummary, profile: ProfileResults
) -> SearchHistory:
    scored, diverged = [], []
    for number, trial in enumerate(summary.trials, start=1):
        record = profile.records.get(trial.run)
        if trial.score is not None:
            whole = not trial.stopped and trial.steps >= summary.steps
            scored.append(ScoredTrial(number, trial.values, trial.score, whole))
        elif record and record.outcome == "diverged":
            diverged.append(number)
    if len(scored) < FEWEST_FOR_IMPORTANCE:
        summary = replace(summary, importance={})
    return SearchHistory(cell, settings, summary, scored, diverged)
