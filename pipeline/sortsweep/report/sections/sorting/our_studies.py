"""The studies that answer our own questions. Each is a comparison table with its own columns."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sortsweep.parts.tasks.lengths import at_length, other_lengths
from sortsweep.parts.tasks.ordering import TIES_SHUFFLED
from sortsweep.report.evidence import own_claims
from sortsweep.report.evidence.comparing import Contest, contests
from sortsweep.report.evidence.published import published_for
from sortsweep.report.names import IDENTITY, label, paper_order, size
from sortsweep.report.rendering.document import DASH, Content, Section, Table, TableEntry
from sortsweep.report.results import StudyResults, cpu_minutes, mean_seconds, varying
from sortsweep.report.sections.comparison import TIME, Columns, comparison_table, outcome
from sortsweep.report.sections.contribution import Contribution, cell_row, combined, study_rows
from sortsweep.report.sections.curves import learning_curves
from sortsweep.report.sections.sorting.sorters import accuracy_against_time
from sortsweep.store.results import CellResult

_TABLES = ("match", "match_control", "attention", "beyond", "beyond_ablation")
_MATCH = (
    "Every sorter trains the same small scorer of ours, with the same search budget and the same "
    "seeds. This is no reproduction: the runs are short, and none can be compared with the paper."
)
_CONTROLS = (
    "With λ = 0 the error-free network trains as Diffsort does. Each cell here is the winner of a "
    "search with λ set to 0 and nothing else changed, so a gain from tuning is not taken for the "
    "hard loss's."
)
_ATTENTION = (
    "By the paper's text a tile attends to the other tiles of its image. In its released code it "
    "attends to tiles of the other images in the batch, and never to its own. We do not know which "
    "of the two gave the published table."
)
_BEYOND = (
    "These scorers and recipes are ours. Like the paper's, they learn from the true order of each "
    "sequence alone. Unlike the paper's, they are told something of the task, so a lead shows what "
    "that knowledge is worth, and not that one sorter is better than another. FLOPs are the "
    "multiply-adds of matrix products and convolutions for one sequence. CPU-minutes are for one "
    "run, with its validation and tests."
)
_PUBLISHED = (
    "“Ties shuffled” is acc_em if equal numbers must stand in a random order, which no model can "
    "know. The paper's best is the highest acc_em of any row of its Tables 1 to 3. The highest "
    "published scores that we know, at second hand, are Soft-Rank Diffusion's (He et al., 2026): "
    "71.5 on 32 numbers, seemingly with ties shuffled, and 87.5 and 27.0 on CIFAR-10 4×4 and 8×8. "
    "We measured none of the published ones."
)
_ONE_CHANGE = "Each row changes what it names, and nothing is tuned again."
_KNOWLEDGE = {
    "digit_cells": "It is told where the four digits lie, and that they form a positional numeral. "
    "It learns which end counts most, what each digit is worth, and a base, which is enlarged for "
    "the test. Equal numbers get equal scores, so the strict score counts their tie as right",
    "jigsaw": "It is told that the tiles fill a square grid, one in each place, counted row by "
    "row, and that neighbours meet along an edge. Beyond 4×4, it starts from the guess that "
    "colours continue across an edge",
}
_COSTS: Columns = {
    "FLOPs": lambda result: size(result.means["flops"]) if result.means.get("flops") else DASH,
    "CPU-minutes": lambda r: DASH if (minutes := cpu_minutes(r)) is None else f"{minutes:.1f}",
}


def is_ours(study: StudyResults) -> bool:
    """A study that extends a match enters it. One that extends any other is a user's own."""
    table = study.manifest.table
    return (
        table in _TABLES
        and bool(study.results)
        and (table == "match" or not study.manifest.extends)
    )


def contribute(
    studies: Sequence[StudyResults], of_the_paper: Sequence[StudyResults]
) -> Contribution:
    matches, controls, attention, scorers, ablations = (
        [study for study in studies if study.manifest.table == table] for table in _TABLES
    )
    return combined(
        _match(matches) if matches else Contribution(),
        _controls(controls, [*of_the_paper, *matches]) if controls else Contribution(),
        _attention(attention) if attention else Contribution(),
        _beyond(scorers, ablations) if scorers or ablations else Contribution(),
    )


def _match(matches: Sequence[StudyResults]) -> Contribution:
    decided = [
        contest
        for contest in contests(*matches)
        # With any other axis, its sorters no longer meet on equal terms.
        if set(contest.axes) <= {"method", "sigmoid"}
        and own_claims.is_over(contest)
        and len(contest.measure.ranked(contest.results)) > 1
    ]
    times = [(c, [(mean_seconds(r), r) for r in c.results if r.finished]) for c in decided]
    contents: list[Content] = [
        _MATCH,
        *map(outcome, decided),
        *accuracy_against_time("match", "The match: accuracy against time", times),
        *map(_match_table, matches),
    ]
    section = Section("A match of all sorters", contents)
    return Contribution([section], [own_claims.match_claim(decided)], study_rows(*matches))


def _controls(controls: Sequence[StudyResults], tuned: Sequence[StudyResults]) -> Contribution:
    tables = [
        comparison_table(f"study_{s.name}", s.title, contests(s), with_gaps=False) for s in controls
    ]
    claim = own_claims.control_claim(contests(*tuned), contests(*controls))
    section = Section("Without the hard loss", [_CONTROLS, *tables])
    return Contribution([section], [claim], study_rows(*controls))


def _match_table(study: StudyResults) -> Table:
    def best_first(contest: Contest) -> Contest:
        unscored = [r for r in contest.results if contest.measure.metric.valid not in r.means]
        return replace(contest, results=[*contest.measure.ranked(contest.results), *unscored])

    return comparison_table(
        f"study_{study.name}",
        study.title,
        list(map(best_first, contests(study))),
        "The best on validation comes first. The time is that of one whole run, with its scorer, "
        "validation and test. It is CPU time on one thread, and otherwise wall time.",
        columns={"Tuned to": _tuned, **TIME},
    )


def _tuned(result: CellResult) -> TableEntry | str:
    winner = (result.cell.search.winner if result.cell.search else None) or {}
    rounded = {k: float(f"{v:.3g}") if isinstance(v, float) else v for k, v in winner.items()}
    return label(rounded, rounded) or DASH


def _attention(studies: Sequence[StudyResults]) -> Contribution:
    def published(result: CellResult) -> TableEntry | str:
        found = published_for(result.cell.settings, [*IDENTITY, "attention"])
        return found[0].text() if found else DASH

    contents: list[Content] = [_ATTENTION]
    for study in studies:
        table = comparison_table(
            f"study_{study.name}",
            study.title,
            contests(study),
            "We did not measure the paper's value.",
            columns={"The paper": published},
        )
        name, title = f"curves_{study.name}", f"Learning curves: {study.title}"
        panels = ["task", "n", "method"]
        contents += [table, *learning_curves(name, title, study.results, panels, ["attention"])]
    section = Section("What the Transformer attends to", contents)
    claim = own_claims.attention_claim(contests(*studies))
    return Contribution([section], [claim], study_rows(*studies))


def _beyond(scorers: Sequence[StudyResults], ablations: Sequence[StudyResults]) -> Contribution:
    tested = sorted(
        ((s.name, view) for s in scorers for result in s.results for view in _each_length(result)),
        key=lambda pair: [paper_order(key, pair[1].cell.settings[key]) for key in ("task", "n")],
    )
    contents: list[Content] = [_BEYOND]
    if tested:
        together = StudyResults(scorers[0].manifest, [view for _, view in tested])
        table = comparison_table(
            "beyond",
            "Our scorers",
            contests(together),
            _PUBLISHED,
            with_gaps=False,
            label_of=_scorer,
            columns={
                "Ties shuffled": lambda result: result.text(TIES_SHUFFLED),
                "The paper's best": lambda result: f"{_best(result) or '–'}",
                **_COSTS,
            },
        )
        trained = [result for study in scorers for result in study.results]
        title, panels = "Learning curves of our scorers", ["task", "n"]
        contents += [table, *learning_curves("curves_beyond", title, trained, panels, ["scorer"])]
    contents += [
        comparison_table(f"study_{s.name}", s.title, contests(s), _ONE_CHANGE, columns=_COSTS)
        for s in ablations
    ]
    cells = [
        cell_row("beyond", name, view) | {"published_best_em": _best(view)} for name, view in tested
    ]
    claim = own_claims.ablation_claim(contests(*ablations))
    section = Section("Beyond the paper", contents)
    return Contribution([section], [claim], [*cells, *study_rows(*ablations)])


def _each_length(result: CellResult) -> Iterator[CellResult]:
    """The cell, and then its model's results on each further length as a cell of its own."""
    cell, trained_n = result.cell, result.cell.settings["n"]
    others = other_lengths(cell.settings)
    foreign = tuple(at_length("", n) for n in others)

    def viewed(n: int, figures: dict[str, float]) -> dict[str, float]:
        own = {metric: x for metric, x in figures.items() if not metric.endswith(foreign)}
        if n == trained_n:
            return own
        # Validation was on the length that it was trained on.
        kept = (metric for metric in own if not metric.startswith("valid_"))
        return {metric: figures.get(at_length(metric, n), own[metric]) for metric in kept}

    for n in (trained_n, *others):
        settings = cell.settings | {"n": n, "trained_n": trained_n}
        yield replace(
            result,
            cell=replace(cell, settings=settings, axes=cell.axes | {"n": n}),
            means=viewed(n, result.means),
            deviations=viewed(n, result.deviations),
        )


def _scorer(contest: Contest, result: CellResult) -> TableEntry:
    settings = result.cell.settings
    name = label(settings, dict.fromkeys(["scorer", *varying(contest.results, result.cell.axes)]))
    shared = [f"one model, trained at n = {settings['trained_n']}"] * bool(other_lengths(settings))
    return TableEntry(name, shared, note=_KNOWLEDGE.get(settings["scorer"], ""))


def _best(result: CellResult) -> float | None:
    return max((v.acc_em for v in published_for(result.cell.settings, ["task", "n"])), default=None)
