"""Our own scorers, kept apart from the reproduction, and what each ingredient adds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from sortsweep.parts.tasks.lengths import at_length, other_lengths
from sortsweep.report.campaign import Campaign, StudyResults
from sortsweep.report.claims import Comparison, accuracy_test, judge
from sortsweep.report.document import Block, Claim, Contribution, Entry, Row, Section, Table, row
from sortsweep.report.entries import (
    accuracy_entry,
    cell_row,
    cpu_minutes,
    fold_reason,
    paired_gap,
    study_rows,
)
from sortsweep.report.names import label, paper_order, problem_name, size
from sortsweep.report.pivot import varying
from sortsweep.report.published import best_published
from sortsweep.report.sections.curves import learning_curves
from sortsweep.store.results import CellResult

TABLE, ABLATION = "beyond", "beyond_ablation"  # as studies name them under `table`

_INTRODUCTION = (
    "These scorers and recipes are ours. Like the paper's, they learn from the true order of each "
    "sequence alone. Unlike the paper's, they are told something of the task, so a lead shows what "
    "that knowledge is worth, and not that one sorter is better than another."
)
_KNOWLEDGE = {
    "digit_cells": "It is told where the four digits lie, and that they form a positional numeral. "
    "It learns which end counts most, what each digit is worth, and a base, which is enlarged for "
    "the test. Equal numbers get equal scores, so the strict score counts their tie as right",
    "jigsaw": "It is told that the tiles fill a square grid, one in each place, counted row by "
    "row, and that neighbours meet along an edge",
}
_HARD_LOSS = accuracy_test(
    "claim_hard_loss_beyond",
    "The hard loss adds to our own scorers",
    "ours",
    "Test acc_em with the hard loss less that without it, in the ablation of our scorers",
    somewhere=True,
)


def shows(study: StudyResults) -> bool:
    return study.manifest.table in (TABLE, ABLATION) and not study.manifest.extends


def contribute(campaign: Campaign) -> Contribution:
    studies = list(filter(shows, campaign.of_kind("sorting")))
    if not studies:
        return Contribution()
    trained = [(s.name, r) for s in studies if s.manifest.table == TABLE for r in s.results]
    tested = sorted(
        ((name, result, view) for name, result in trained for view in _each_length(result)),
        key=lambda entry: [paper_order(key, entry[2].cell.settings[key]) for key in ("task", "n")],
    )
    ablations = [study for study in studies if study.manifest.table == ABLATION]
    blocks: list[Block] = [_INTRODUCTION]
    if tested:
        blocks.append(_main_table([entry[1:] for entry in tested]))
        results = [result for _, result in trained]
        title = "Learning curves of our scorers"
        blocks += learning_curves("curves_beyond", title, results, ["task", "n"], ["scorer"])
    blocks += map(_ablation_table, ablations)
    cells = [
        cell_row(TABLE, name, view)
        | {"trained_n": result.cell.settings["n"], "published_best_em": _best(view)}
        for name, result, view in tested
    ]
    cells += [cell for study in ablations for cell in study_rows(study)]
    return Contribution([Section("Beyond the paper", blocks)], [_hard_loss(ablations)], cells)


def _each_length(result: CellResult) -> Iterator[CellResult]:
    """The cell, and then its model's results on each further length as a cell of its own."""
    settings = result.cell.settings
    others = other_lengths(settings)
    foreign = tuple(at_length("", n) for n in others)

    def viewed(n: int, figures: dict[str, float]) -> dict[str, float]:
        own = {metric: x for metric, x in figures.items() if not metric.endswith(foreign)}
        if n == settings["n"]:
            return own
        # Validation was on the length that it was trained on.
        kept = (metric for metric in own if not metric.startswith("valid_"))
        return {metric: figures.get(at_length(metric, n), own[metric]) for metric in kept}

    for n in (settings["n"], *others):
        yield replace(
            result,
            cell=replace(
                result.cell, settings=settings | {"n": n}, axes=result.cell.axes | {"n": n}
            ),
            means=viewed(n, result.means),
            deviations=viewed(n, result.deviations),
        )


def _best(result: CellResult) -> float | None:
    return best_published(result.cell.settings["task"], result.cell.settings["n"])


def _costs(result: CellResult) -> list[str]:
    flops, minutes = result.means.get("flops"), cpu_minutes(result)
    return [size(flops) if flops else "–", "–" if minutes is None else f"{minutes:.1f}"]


def _main_table(tested: Sequence[tuple[CellResult, CellResult]]) -> Table:
    rows = []
    for result, view in tested:
        problem = problem_name(view.cell.settings)
        rivals = [other for _, other in tested if problem_name(other.cell.settings) == problem]
        own_axes = [key for key in varying(rivals, view.cell.axes) if key != "scorer"]
        settings, best = result.cell.settings, _best(view)
        shared = [f"one model, trained at n = {settings['n']}"] if other_lengths(settings) else []
        scorer = settings["scorer"]
        rows.append(
            row(
                problem,
                Entry(
                    label(settings, ["scorer", *own_axes]), shared, note=_KNOWLEDGE.get(scorer, "")
                ),
                accuracy_entry(view),
                "–" if best is None else f"{best:.1f}",
                *_costs(view),
            )
        )
    caption = (
        "Test acc_em (acc_ew) in percent, as mean ± deviation over seeds. The paper's best is the "
        "highest acc_em of any row of its Tables 1 to 3, which we did not measure. FLOPs are the "
        "multiply-adds of matrix products and convolutions for one sequence. CPU-minutes are for "
        "one run, with its validation and tests."
    )
    header = ["Task", "Scorer", "acc_em (acc_ew)", "The paper's best", "FLOPs", "CPU-minutes"]
    folded = fold_reason([view for _, view in tested])
    return Table(TABLE, "Our scorers", caption, header, rows, labels=2, folded=folded)


def _against_recipe(study: StudyResults) -> Iterator[tuple[CellResult, CellResult]]:
    """Each cell with its recipe, which is the first cell of its task and length."""
    groups: dict[str, list[CellResult]] = {}
    for result in study.results:
        groups.setdefault(problem_name(result.cell.settings), []).append(result)
    return ((result, group[0]) for group in groups.values() for result in group)


def _changed(result: CellResult, recipe: CellResult) -> list[str]:
    ours, theirs = result.cell.settings, recipe.cell.settings
    return [key for key in result.cell.axes if ours.get(key) != theirs.get(key)]


def _ablation_table(study: StudyResults) -> Table:
    rows: list[Row] = []
    for result, recipe in _against_recipe(study):
        is_paired = result is not recipe and result.started and recipe.started
        rows.append(
            row(
                label(result.cell.settings, _changed(result, recipe)) or "The whole recipe",
                result.text("valid_em"),
                accuracy_entry(result),
                paired_gap(result, recipe) if is_paired else "",
                *_costs(result),
                group=problem_name(result.cell.settings),
            )
        )
    caption = (
        "Each row changes what it names, and nothing is tuned again. The gain is in test acc_em, "
        "paired by seed, with a 95% interval that is not corrected for the number of rows."
    )
    header = ["Change", "Validation acc_em", "Test acc_em (acc_ew)", "Gain [95%]", "FLOPs"]
    return Table(
        f"study_{study.name}",
        study.manifest.title,
        caption,
        [*header, "CPU-minutes"],
        rows,
        folded=fold_reason(study.results),
    )


def _hard_loss(ablations: Sequence[StudyResults]) -> Claim:
    comparisons = [
        Comparison(
            f"{problem_name(result.cell.settings)}, {label(result.cell.settings, ['hard_weight'])}",
            {label(result.cell.settings, ["n"]): [(1, result), (-1, recipe)]},
        )
        for study in ablations
        for result, recipe in _against_recipe(study)
        if result.cell.settings.get("hard_weight")
        and not recipe.cell.settings.get("hard_weight")
        and set(_changed(result, recipe)) <= {"method", "hard_weight"}
        and result.started
        and recipe.started
    ]
    return judge(_HARD_LOSS, comparisons)
