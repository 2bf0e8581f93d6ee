"""The match of all sorters, from invented scores."""

import re

import pytest
from invented_store import MISSING, InventedStore

from sortsweep.report.rendering.document import Table
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.sections.sorting import our_studies

SCORES = [80.0, 84.0, 78.0, 83.0, 81.0]
NOISE = [0.3, -0.3, 0.1, -0.1, 0.0]


def moved(by):
    return [score + by + noise for score, noise in zip(SCORES, NOISE, strict=True)]


def played(folder, error_free, lapsum, control_steepness=None):
    """Diffsort is the best on validation, whatever the others score on test."""
    store = InventedStore(folder)
    entrants = {
        "error_free": (error_free, 70),
        "diffsort_optimal": (SCORES, 75),
        "lapsum": (lapsum, 60),
    }
    fixed = {"sigmoid": "optimal", "steepness": 5, "hard_weight": 0.1}
    cells = [
        store.cell(scores, method=method, fixed=fixed, valid=(valid, valid + 20))
        for method, (scores, valid) in entrants.items()
    ]
    store.study("mine", cells, table="match")
    if control_steepness:
        plain = fixed | {"hard_weight": 0, "clip": 0.0}  # a setting that the match predates
        control = store.cell(moved(4), fixed=plain, steepness=control_steepness, valid=(70, 90))
        store.study("control", [control], table="match_control")
    part = our_studies.contribute(store.results().studies, [])
    assert all(claim.reduced for claim in part.claims if claim.samples)
    return [claim.verdict for claim in part.claims], part.sections[0].contents


@pytest.mark.parametrize(
    ("error_free", "lapsum", "expected"),
    [(2, -5, "holds"), (0, -5, "holds"), (0, 3, "does not hold"), (-3, -5, "does not hold")],
)
def test_one_better_sorter_refutes_the_central_claim(tmp_path, error_free, lapsum, expected):
    assert played(tmp_path, moved(error_free), moved(lapsum))[0] == [expected]


@pytest.mark.parametrize(
    ("error_free", "steepness", "expected"),
    [(2, 5, "does not hold"), (6, 5, "holds"), (6, 7, "not run")],
)
def test_only_a_control_with_the_winners_steepness_speaks_for_the_hard_loss(
    tmp_path, error_free, steepness, expected
):
    verdicts, _ = played(tmp_path, moved(error_free), moved(-5), control_steepness=steepness)

    assert verdicts[1:] == [expected]


def test_the_best_is_chosen_on_validation_and_a_tie_is_given_a_bound(tmp_path):
    _, (_, outcome, _, table) = played(tmp_path, moved(0), moved(3))

    best, close, ahead = re.findall("“(.*?)”", outcome)
    assert (best, close, ahead) == ("Diffsort, optimal", "Error-free", "LapSum")
    # The bound is t(4 degrees, 1 - 0.05/4) = 3.495, times a standard error of 0.1.
    assert re.findall(r"\d+\.\d", outcome) == ["82.8", "0.3"]
    assert table.rows[0].entries[0].text == best
    assert "+3.0 \\[+2.7, +3.3\\]" in markdown(table)


def test_no_verdict_is_given_before_every_seed_has_run(tmp_path):
    verdicts, contents = played(tmp_path, moved(2), [*moved(-5)[:4], MISSING])

    assert verdicts == ["not run"]
    assert [type(each) for each in contents] == [str, Table]  # no outcome, and no figure
