"""A run is shown once, and under the settings that it got."""

import pytest
from project_support import TINY
from stand_in import Shown

import sortsweep
from sortsweep import cli
from sortsweep.experiments.sorting.kind import Sorting
from sortsweep.trial import Result

OWN = """
    def loss(scores, keys, mask, bandwidth=1.0):
        return scores.sum()
"""


def trial(settings, _arrays, _context):
    score = 10.0 if settings["method"] == "error_free" else 30.0
    curve = [{"step": settings["steps"], "valid_ew": score}]
    return Result(dict.fromkeys(["test_em", "test_ew", "valid_ew"], score), curve=curve)


@pytest.fixture(autouse=True)
def _instant(project, monkeypatch):
    monkeypatch.setattr(Sorting, "trial", f"{__name__}:trial")
    project.write("own.py", OWN)


def test_a_grid_varies_only_the_settings_that_each_method_has(project):
    grid = "method: ['own:loss', error_free], bandwidth: [0.1, 1], hard_weight: [0, 0.1]"
    project.only_study(f"trial: {{{TINY}}}\ngrid: {{{grid}}}")

    plan, _ = project.train()

    assert [cell.cell.axes for cell in plan.cells] == [
        *({"method": "own:loss", "bandwidth": x} for x in (0.1, 1)),
        *({"method": "error_free", "hard_weight": x} for x in (0, 0.1)),
    ]
    runs = sortsweep.load_runs()["run"]
    assert len(runs) == runs.nunique() == 4
    metrics = Shown.of(project).metrics["mine"]
    assert (metrics["error_free"], metrics["own:loss"]) == ({"acc_em": 10}, {"acc_em": 30})


def test_a_value_that_a_method_overrules_is_not_shown(project):
    grid = "grid: {method: [diffsort_cauchy], sigmoid: [logistic, optimal]}"

    [cell] = project.load(f"trial: {{{TINY}}}\n{grid}").cells

    assert cell.axes["sigmoid"] == "cauchy"


@pytest.mark.parametrize(
    "idle",
    ["grid: {hard_weight: [0, 1]}", "search: {space: {hard_weight: {linear: [0, 1]}}}"],
)
def test_a_setting_that_no_cell_uses_is_a_mistake(project, idle):
    with pytest.raises(sortsweep.UserError, match="hard_weight: is used by no cell"):
        project.load(f"trial: {{{TINY}, method: neuralsort}}\n{idle}")


def test_where_names_a_value_that_no_cell_has(project, capsys):
    project.study(f"trial: {{{TINY}}}")

    assert cli.main(["run", "mine", "--local", "--where", "method=error_free,neuralsort"]) == 1
    assert "neuralsort" in capsys.readouterr().err


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("seed", [7, 8, 9])
def test_a_search_repeats_no_value_while_others_are_untried(project, batch, seed):
    rates = [1e-5, 3e-2, 1e-3, 1e-4]
    search = f"trials: 4, batch: {batch}, seed: {seed}, space: {{lr: {{choice: {rates}}}}}"

    plan, _ = project.train(project.study(f"trial: {{{TINY}}}\nsearch: {{{search}}}"))

    assert sorted(each.values["lr"] for each in plan.cells[0].tuning.candidates) == sorted(rates)


@pytest.mark.parametrize(
    "setting", ["steps: 500000", "batch_size: 1000", "halve_lr_every: 10", "weight_decay: 5"]
)
def test_more_than_the_papers_protocol_departs_from_it_too(project, setting):
    [cell] = project.load(f"trial: {{task: mnist_fragments, n: 4, {setting}}}", "paper").cells

    [departure] = Sorting().departures(cell.settings, {})

    assert f"{departure.setting}: {departure.ours:g}" == setting
