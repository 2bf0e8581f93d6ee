"""Each search's budget, ranges and winner."""

from typing import Any

from sortsweep.experiments.catalog import KINDS
from sortsweep.planning.widening import EDGE, advice, at_edge
from sortsweep.report.evidence.trials import FEWEST_FOR_IMPORTANCE, SearchHistory, searches
from sortsweep.report.names import key_name, listed
from sortsweep.report.rendering.document import DASH, Content, Dot, Section, Table, TableEntry, row
from sortsweep.report.results import ProfileResults, StudyResults
from sortsweep.report.sections.overview.search_plots import trials_figure
from sortsweep.store.manifests import SearchSummary
from sortsweep.text import plural, setting_text

_UNFOLDED_ROWS = 15
_AT_THE_EDGE = "at the edge"
_INTRODUCTION = (
    "Settings are tuned inside each cell, on validation, and the winner is then run on every seed. "
    f"A winner is at the edge if it lies in the outer {EDGE:.0%} of its range, or is the least or "
    "greatest of three or more numbers: a wider range might do better. Importance is the share of "
    "the differences between trials that is put down to a setting (fANOVA). It is rough, and is "
    f"left out below {FEWEST_FOR_IMPORTANCE} trials. A row's chart has its trials' scores in "
    "order: the winner is red, a trial that has not had all its steps is hollow, and one that "
    "diverged is a cross."
)


def section(profile: ProfileResults) -> Section:
    contents: list[Content] = []
    for study in profile.studies:
        if found := searches(study, profile):
            further = advice(study.manifest.cells, KINDS[study.manifest.kind])
            contents += [
                _table(study, found),
                *filter(None, [further]),
                *trials_figure(study, found),
            ]
    return Section("Searches", [_INTRODUCTION, *contents] if contents else [])


def _range_text(extent: dict[str, list[Any]]) -> str:
    ((scale, bounds),) = extent.items()
    texts = list(map(setting_text, bounds))
    return f"{{{', '.join(texts)}}}" if scale == "choice" else f"{' to '.join(texts)}, {scale}"


def _budget_text(summary: SearchSummary) -> str:
    text = f"{plural(summary.budget, 'trial')} of {summary.steps:,} steps on seed {summary.seed}"
    if summary.halving:
        text += f", with 1 in {summary.halving['factor']} going on at each cut"
    return f"{text}, to maximise {summary.objective}"


def _table(study: StudyResults, found: list[SearchHistory]) -> Table:
    ranges: dict[str, set[str]] = {}
    for search in found:
        for key, extent in search.summary.space.items():
            ranges.setdefault(key, set()).add(_range_text(extent))
    rows = [
        row(
            search.cell,
            *(_winner(search.summary, key, show_range=len(ranges[key]) > 1) for key in ranges),
            f"{max(best.values()):.2f}" if (best := search.best_so_far()) else "–",
            _trials(search),
        )
        for search in found
    ]
    shared = [f"{key_name(key)} {min(texts)}" for key, texts in ranges.items() if len(texts) == 1]
    caption = f"Budget of a cell: {listed(_budget_text(search.summary) for search in found)}."
    edges = sum(entry.verdict == _AT_THE_EDGE for line in rows for entry in line.entries)
    digest = f"{len(rows)} searches, with {plural(edges, 'value')} at the edge of a range."
    return Table(
        f"search_{study.name}",
        f"Tuned settings: {study.title}",
        f"{caption} Ranges: {'; '.join(shared)}." if shared else caption,
        ["Cell", *map(key_name, ranges), "Best score", "Trials"],
        rows,
        prose={0: 0.2},
        folded=digest if len(rows) > _UNFOLDED_ROWS else "",
    )


def _winner(summary: SearchSummary, key: str, *, show_range: bool) -> TableEntry:
    if key not in summary.space:
        return DASH
    details = [_range_text(summary.space[key])] if show_range else []
    if key in summary.importance:
        details.append(f"importance {summary.importance[key]:.0%}")
    if summary.winner is None:
        return TableEntry("no winner yet", details, faint=True)
    if key not in summary.winner:
        return TableEntry("not used by the winner", details, faint=True)
    value = summary.winner[key]
    edge = _AT_THE_EDGE if at_edge(value, summary.space[key]) else ""
    return TableEntry(setting_text(value), details, verdict=edge)


def _trials(search: SearchHistory) -> TableEntry:
    summary = search.summary
    counts = {
        "stopped early": sum(t.stopped for t in summary.trials),
        "diverged": len(search.diverged),
    }
    details = [f"{count} {what}" for what, count in counts.items() if count]
    details.append(f"{sum(trial.steps for trial in summary.trials):,} steps")
    done = len(search.scored) + len(search.diverged)
    return TableEntry(f"{done} of {summary.budget}", details, chart=_dots(search))


def _dots(search: SearchHistory) -> list[Dot]:
    scores = [trial.score for trial in search.scored] or [0.0]
    low, span = min(scores), max(scores) - min(scores) or 1.0
    last = max(search.summary.budget - 1, 1)
    dots = [Dot((number - 1) / last, 0, "diverged") for number in search.diverged]
    for trial in search.scored:
        x, y = (trial.number - 1) / last, (trial.score - low) / span
        won = trial.values == search.summary.winner
        dots.append(Dot(x, y, "stopped" if not trial.whole else "winner" if won else "finished"))
    return dots
