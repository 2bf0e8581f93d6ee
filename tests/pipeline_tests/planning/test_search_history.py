"""Searches that keep their trials: further rounds, conditions and `tuned_by`."""

import math
import re

import pytest
from project_support import TINY

import sortsweep
from sortsweep import UserError, cli
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.trial import Result

BASE = f"trial: {{{TINY}}}\nseeds: [1]\n"
SEARCH = "search:\n  trials: 5\n  batch: 2\n  space: {lr: {log: [1e-4, 1e-3]}}\n"
THEN = "  then: [{trials: 6, space: {lr: {log: [5e-4, 1e-1]}, clip: {linear: [0, 2]}}}]\n"
KERNELS = """
def loss(scores, keys, mask, kernel="gauss", dof=3.0, cap=None):
    return scores.sum()

def needy(scores, keys, mask, bandwidth):
    return scores.sum()
"""


def trial(settings, _arrays, _context):
    """The best rate is 0.01."""
    score = 50 - abs(math.log10(settings["lr"]) + 2)
    curve = [{"step": settings["steps"], "valid_ew": score}]
    return Result(dict.fromkeys(["test_em", "test_ew", "valid_ew"], score), curve=curve)


@pytest.fixture(autouse=True)
def instant(monkeypatch):
    monkeypatch.setattr(Sorting, "trial", f"{__name__}:trial")


def search_of(plan):
    return plan.manifests()[0].cells[0].search


def test_a_further_round_keeps_the_trials_and_finds_a_better_winner(project):
    first, _ = project.train(project.study(BASE + SEARCH))
    second, ran = project.train(project.study(BASE + SEARCH + THEN))
    before, after = search_of(first), search_of(second)

    assert [t.run for t in after.trials[:5]] == [t.run for t in before.trials]
    assert (len(after.trials), after.budget, len(ran)) == (11, 11, 6 + 1)
    assert all(5e-4 <= t.values["lr"] <= 0.1 for t in after.trials[5:])
    assert after.winner["lr"] > 1e-3
    assert after.space == {"lr": {"log": [1e-4, 0.1]}, "clip": {"linear": [0, 2]}}
    assert project.train(project.study(BASE + SEARCH + THEN))[1] == []


def test_the_file_alone_decides_the_rounds(project, tmp_path):
    study = project.study(BASE + SEARCH + THEN)
    at_once = search_of(project.train(study)[0])
    (project.root / "runs").rename(tmp_path / "aside")
    project.train(project.study(BASE + SEARCH), backwards=True)
    project.train(project.study(BASE + SEARCH + THEN), most=3)

    assert search_of(project.train(study, backwards=True)[0]) == at_once


def test_the_round_that_an_edge_asks_for_can_be_pasted(project, capsys):
    project.study(BASE + SEARCH)
    assert cli.main(["run", "mine", "--local"]) == 0
    [further] = re.findall(r"`then`: (.*)", capsys.readouterr().out)
    plan, _ = project.train(project.study(f"{BASE}{SEARCH}  then:\n    - {further}\n"))

    assert search_of(plan).space == {"lr": {"log": [1e-4, 1e-2]}}
    assert len(search_of(plan).trials) == 10


def test_a_conditional_setting_is_searched_only_where_it_applies(project):
    project.write("kernels.py", KERNELS)
    text = BASE.replace("n: 4", "n: 4, method: 'kernels:loss'")
    dof = "dof: {log: [1, 30], when: {kernel: student}}"
    search = f"search: {{trials: 8, space: {{kernel: {{choice: [gauss, student]}}, {dof}}}}}"
    trials = search_of(project.train(project.study(text + search))[0]).trials
    on_an_axis = f"grid: {{kernel: [gauss, student]}}\nsearch: {{space: {{{dof}}}}}"

    assert [t.values for t in trials if "dof" not in t.values] == [{"kernel": "gauss"}]
    assert len({t.values["dof"] for t in trials if t.values["kernel"] == "student"}) == 7
    assert [bool(cell.search) for cell in project.load(text + on_an_axis).cells] == [False, True]


def test_a_longer_run_takes_the_winners_of_a_short_search(project):
    grid = "grid: {method: [lapsum, error_free]}\n"
    short = project.study(BASE + grid + SEARCH, name="short")
    long = project.study(BASE.replace("steps: 20", "steps: 50") + grid + "tuned_by: short")
    plan, ran = project.train(long)
    theirs, rest = project.train(short)

    assert sorted(job.settings["steps"] for job in ran) == [20] * 10 + [50] * 2
    assert [job.settings["seed"] for job in rest] == [1, 1]
    assert [cell.settings["lr"] for cell in plan.cells] == [c.settings["lr"] for c in theirs.cells]


def test_a_later_or_conditional_range_leaves_an_unset_argument_alone(project):
    project.write("kernels.py", KERNELS)
    text = BASE.replace("n: 4", "n: 4, method: 'kernels:loss'") + SEARCH
    before = search_of(project.train(project.study(text))[0])
    space = "{kernel: {choice: [gauss, student]}, cap: {log: [1, 9], when: {kernel: student}}}"
    plan, ran = project.train(project.study(f"{text}  then: [{{trials: 8, space: {space}}}]"))

    assert [t.run for t in search_of(plan).trials[:5]] == [t.run for t in before.trials]
    assert {(j.settings["kernel"], "cap" in j.settings) for j in ran} == {
        ("gauss", False),
        ("student", True),
    }


def test_tuned_by_fills_in_an_argument_that_has_no_default(project):
    project.write("kernels.py", KERNELS)
    text = BASE.replace("n: 4", "n: 4, method: 'kernels:needy'")
    project.study(text + "search: {trials: 2, space: {bandwidth: {log: [1, 9]}}}", name="short")
    plan, ran = project.train(project.study(text + "tuned_by: short"))

    assert ran[-1].settings["bandwidth"] == search_of(plan).winner["bandwidth"]


def test_an_extending_studys_round_follows_the_inherited_ones(project):
    project.study(BASE + SEARCH + THEN, name="short")
    study = project.load("extends: short\nrows: [{method: lapsum}]\nsearch: {then: [{trials: 2}]}")

    assert [cell.search.trials for cell in study.cells] == [11, 13]


def test_the_searchs_own_seed_may_be_a_final_one_and_tuning_shows_no_test_score(project, capsys):
    project.train(project.study(BASE + SEARCH))
    _, ran = project.train(project.study(BASE.replace("[1]", str(list(range(10)))) + SEARCH))
    runs = sortsweep.load_runs("mine").set_index("role")
    cli.main(["show", runs.run["tuning"].iloc[0]])

    assert len(ran) == 8  # Seed 1 was there, and seed 7 is the winning trial.
    assert runs.test_em["final"].notna().sum() == 10
    assert runs.test_em["tuning"].isna().all()
    assert "test_em" not in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SEARCH + "  then: [{space: {lrr: {log: [1, 2]}}}]", r"then\[0\].space.lrr"),
        (SEARCH + "  then: [{trials: 9999}]", "limit of 10,000"),
        (SEARCH + "  then: [{space: {n: {choice: [4]}}}]", "cannot be searched"),
        (SEARCH + "  then: [{space: {clip: {log: [1, 2], when: {lr: 1}}}}]", "must be a `choice`"),
        ("search: {space: {clip: {log: [1, 2], when: {sigmod: cauchy}}}}", "sigmoid"),
        ("search: {space: {clip: {log: [1, 2], when: {sigmoid: cauchy}}}}", "searched in no cell"),
        ("search: {space: {optimizer: {choice: [sgd, 'torch.optim:Adam']}}}", "over plug-ins"),
        ("grid: {optimizer: ['torch.optim:Rprop'], weight_decay: [0, 1]}", "used by no cell"),
        ("tuned_by: table14", "has no `search`"),
        ("tuned_by: shrt", "short"),
        ("tuned_by: mine", "`tuned_by` itself"),
        ("tuned_by: short\ngrid: {method: [softsort]}", "has no cell"),
        ("tuned_by: short\ngrid: {lr: [1, 2]}", "tunes lr"),
        ("tuned_by: short\n" + SEARCH, "Keep one of the two"),
    ],
)
def test_a_mistake_is_named(project, text, message):
    project.study(BASE + SEARCH, name="short")
    with pytest.raises(UserError, match=message):
        project.load(BASE + text)
