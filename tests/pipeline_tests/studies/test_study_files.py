"""Studies and params.yaml: what they mean, and how their mistakes are reported."""

import csv
import json
import math
import re

import pytest
from project_support import TINY

from sortsweep import UserError, cli
from sortsweep.studies import load_studies
from sortsweep.studies.project import load_project

CLEAN = """\
name: mine
trial:
  task: mnist_fragments
  n: 4
  method: error_free
  steps: 1000
grid:
  steepness: [5, 20]
  lr: [1e-3, 3e-3]
seeds: [42, 84]
"""


def cells(study):
    return [(cell.settings, cell.seeds) for cell in study.cells]


def test_every_combination_of_the_grid_is_a_cell(project):
    study = project.load(CLEAN)

    assert [(c.settings["steepness"], c.settings["lr"]) for c in study.cells] == [
        (5, 0.001),
        (5, 0.003),
        (20, 0.001),
        (20, 0.003),
    ]
    assert all(cell.seeds == [42, 84] for cell in study.cells)


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n"),
        "# My ablation\n---\n" + CLEAN,
        CLEAN.replace("error_free", "Error-Free").replace("trial", "Trial").replace("lr", "LR"),
        CLEAN.replace("1e-3", '"0.001"').replace("3e-3", "3.0E-3").replace("[5,", "[5.0,"),
        CLEAN.replace("1000", "1_000").replace("n: 4", "n: 4.0"),
        CLEAN.replace("1000", "1e3").replace("[42, 84]", "\n  - 042\n  - 84"),
    ],
)
def test_a_study_as_people_type_it_means_the_same(project, typed):
    assert cells(project.load(typed)) == cells(project.load(CLEAN))


def test_settings_apply_from_the_profile_to_the_study_to_its_profile_block(project):
    text = """
        trial: {task: mnist_fragments, n: 4, steps: 77, batch_size: 5}
        profiles:
          quick: {trial: {batch_size: 6}, seeds: [1]}
    """
    [quick], [paper] = project.load(text).cells, project.load(text, "paper").cells

    assert [quick.settings[key] for key in ("width", "steps", "batch_size")] == [0.25, 77, 6]
    assert [paper.settings[key] for key in ("width", "steps", "batch_size")] == [1, 77, 5]
    assert (quick.seeds, paper.seeds) == ([1], [42])


def test_cells_that_a_profile_leaves_out_stay_in_the_study_with_the_reason(project):
    study = project.load("""
        trial: {task: mnist_digits}
        grid: {n: [3, 5, 7]}
        profiles:
          quick:
            grid: {n: [3, 5]}
            reason: too long
            skip: {where: {n: 3}, reason: too short}
    """)

    assert [(c.axes["n"], c.skipped) for c in study.cells] == [
        (3, "too short"),
        (5, None),
        (7, "too long"),
    ]


@pytest.mark.parametrize(
    "line",
    ["skip: {where: {task: mnist_fragment}, reason: slow}", "examples: {task: mnist_fragment}"],
)
def test_a_misspelt_task_in_a_selection_is_a_mistake(project, line):
    with pytest.raises(UserError, match=r'\.task: .* Did you mean "mnist_fragments"'):
        project.load(f"trial: {{task: mnist_fragments, n: 4}}\n{line}")


def test_the_released_protocol_switches_sigmoid_attention_and_selection(project):
    text = "trial: {task: mnist_fragments, n: 9, scorer: transformer}\n"
    text += "grid: {protocol: [text, released]}"
    keys = ("sigmoid", "attention", "selection")

    assert [[cell.settings[key] for key in keys] for cell in project.load(text).cells] == [
        ["optimal", "within", "valid_ew"],
        ["cauchy", "released", "released"],
    ]


def test_all_mistakes_come_at_once_with_file_key_and_nearest_choice(project):
    with pytest.raises(UserError) as raised:
        project.load(CLEAN.replace("method: error_free", "scorer: transfomer").replace("5,", "-5,"))

    message = str(raised.value)
    assert re.match("sweeps/mine.yaml.*2 mistakes", message)
    assert re.search('trial.scorer:.*"transfomer".*"transformer"', message)
    assert re.search(r"grid.steepness\[0\]:.*above 0.*-5", message)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("steepness:", "stepness:", 'grid.stepness: "stepness" is not a setting. Did you mean "st'),
        ("seeds:", "seed:", 'Did you mean "seeds"?'),
        ("mnist_fragments", "mnist_fragment", 'trial.task: .* Did you mean "mnist_fragments"'),
        ("n: 4", "n: 5", "trial.n: must be a square number from 4 to 196"),
        ("  n: 4\n", "", "trial.n: is missing"),
        ("1000", "1,000", "trial.steps: .* no thousands separator"),
        ("1000", "10.5", "trial.steps: must be a whole number"),
        ("1000", "", "trial.steps: must be a number, but is empty"),
        ("1e-3", ".nan", r"grid.lr\[0\]: must be a finite number"),
        ("1e-3", "true", r"grid.lr\[0\]: must be a number"),
        ("[5, 20]", "[5, 5.0]", r"grid.steepness\[1\]: repeats"),
        ("[5, 20]", "[]", "grid.steepness: is an empty list"),
        ("[42, 84]", "[42, 42]", r"seeds\[1\]: repeats"),
        ("steps: 1000", "lr: 0.1", "trial.lr: is also an axis"),
        ("steps: 1000", "seed: 1", "trial.seed: .* `seeds:`"),
        ("steps: 1000", "N: 9", "trial.N: is given twice"),
        ("steps: 1000", "n: 9", "line 6 is not valid YAML: found duplicate key"),
        ("  n: 4", "\tn: 4", "line 4 is not valid YAML: a tab"),
        ("name: mine", "name: ../mine", "name: may hold"),
        ("name: mine", "name: table1", "is taken by sweeps/table1.yaml"),
        ("name: mine", "extends: tabel1", 'Did you mean "table1"'),
        ("name: mine", "profiles: {quik: {}}", 'Did you mean "quick"'),
        ("name: mine", "profiles: {paper: {trial: {steps: 0}}}", "profiles.paper.trial.steps"),
        ("name: mine", "search: {trials: 3}", "search.space: must give a range"),
        ("name: mine", "search: {space: {lr: {log: [1, 2]}}}", "also an axis"),
        ("name: mine", "search: {space: {hard_weight: {log: [0, 1]}}}", "must start above 0"),
        ("name: mine", "search: {space: {hard_weight: {linear: [1, 0]}}}", "lower one first"),
        ("name: mine", "search: {space: {hard_weight: [0, 1]}}", "must be .log:"),
        ("name: mine", "search: {seed: 42, space: {width: {choice: [1]}}}", "final seeds"),
        (
            "name: mine",
            "rows: [{shift: 1}]\nsearch: {space: {shift: {choice: [1, 2]}}}",
            "search.space.shift: is also an axis",
        ),
        ("error_free", "absent:Sorter", "put absent.py in the project"),
        (CLEAN, "", "holds no study"),
        (CLEAN, "- a list", "must be `key: value` lines"),
    ],
)
def test_a_mistake_names_its_place_and_cause(project, old, new, expected):
    with pytest.raises(UserError, match=f"(?s)sweeps/mine.yaml.*{expected}"):
        project.load(CLEAN.replace(old, new))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a: " + "[" * 5000 + "]" * 5000, "nested deeper than the limit"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(30)),
            "nested deeper than the limit",
        ),
        (
            "a0: &a0 [1]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 10}]\n" for i in range(9)),
            "more than the limit of 100,000 values",
        ),
        ("a: &a [*a]", "inside its own anchor"),
        ("# " + "x" * 200_000, "larger than the limit"),
        (
            f"trial: {{{TINY}}}\ngrid:\n"
            + "".join(
                f"  {key}: {list(range(1, 400))}\n" for key in ("lr", "steepness", "epsilon")
            ),
            "63,521,199 runs, more than the limit",
        ),
    ],
    ids=["depth", "depth by alias", "size by alias", "cycle", "bytes", "runs"],
)
def test_a_study_past_a_limit_is_refused(project, text, expected):
    with pytest.raises(UserError, match=expected):
        project.load(text)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("profile: quick", "profile: quik", 'profile: .* Did you mean "quick"'),
        ("profile: quick", "profile: Quick", 'profile: must be written "quick"'),
        ("store:", "stor:", 'stor: .* Did you mean "store"'),
        ("gpus: auto", "gpus: lots", "resources.gpus: must be a number"),
        ("width: 0.25\n", "width: -1\n", "profiles.quick.defaults.sorting.width: must be above 0"),
        ("mnist: {source: mlx", "mnist: {sorce: mlx", 'data.mnist.sorce: .* Did you mean "source"'),
    ],
)
def test_a_mistake_in_params_names_its_key(project, old, new, expected):
    project.write("params.yaml", (project.root / "params.yaml").read_text().replace(old, new))

    with pytest.raises(UserError, match=f"(?s)params.yaml has 1 mistake.*{expected}"):
        load_project(project.root)


def test_an_extension_shares_the_tables_cells_and_adds_its_own_rows(project):
    project.write("own.py", "import sortcore\nclass Own(sortcore.NeuralSort): ...")
    [table] = load_studies(
        load_project(project.root, "paper"), [project.root / "sweeps/table1.yaml"]
    )
    study = project.load("extends: table1\ntrial: {method: 'own:Own', n: 5}", "paper")
    *baselines, own = study.cells

    at_five = [cell for cell in table.cells if cell.axes["n"] == 5]
    assert [(c.settings, c.search) for c in baselines] == [(c.settings, c.search) for c in at_five]
    assert own.axes == {"method": "own:Own", "scorer": "cnn", "n": 5}
    assert (own.seeds, own.search.trials) == ([42, 84, 126, 168, 210], 12)
    assert set(own.search.space) == {"lr", "temperature"}


def test_plan_accounts_for_the_papers_runs_with_tuning_apart(project, capsys):
    tables = [f"table{number}" for number in (1, 2, 3, *range(14, 21))]
    assert cli.main(["plan", "--json", "--profile", "paper", *tables]) == 0
    plan = json.loads(capsys.readouterr().out)

    assert (plan["runs"], plan["done"], plan["tuning_runs"]) == (1118, 0, (78 + 50 + 32) * 12)
    assert [plan["studies"][name]["runs"] for name in tables] == [390, 250, 160, *[28] * 6, 150]


def test_the_studies_hold_every_published_cell(project, shared):
    studies = {study.name: study for study in load_studies(load_project(project.root, "paper"))}
    with (shared / "reference" / "published.csv").open() as file:
        published = list(csv.DictReader(file))

    def is_cell(row, settings):
        numbers = settings | {"log10_lr": math.log10(settings["lr"])}
        stated = [key for key in ("n", "steepness", "log10_lr", "hard_weight") if row[key]]
        return all(row[key] == settings[key] for key in ("task", "method", "scorer")) and all(
            math.isclose(float(row[key]), numbers[key], abs_tol=1e-6) for key in stated
        )

    assert len(published) == 339
    for row in published:
        found = [
            cell for cell in studies["table" + row["table"]].cells if is_cell(row, cell.settings)
        ]
        assert [cell.skipped for cell in found] == [None], row


def test_an_extension_is_tuned_only_where_its_baselines_are_and_leaves_them_alone(project):
    source = "import sortcore\nclass Own(sortcore.Sorter):\n"
    project.write("own.py", source + "    def __init__(self, tau, steepness=10, cap=1e999): ...")
    text = "extends: table3\ntrial: {method: 'own:Own'}\nsearch: {space: {tau: {log: [0.5, 9]}}}"
    [table] = load_studies(load_project(project.root), [project.root / "sweeps/table3.yaml"])

    tuned = project.load(text).cells
    untuned = project.load(text.replace("method:", "tau: 1, method:"), "cpu").cells

    assert repr([c.search for c in tuned if c.baseline]) == repr([c.search for c in table.cells])
    assert set(tuned[-1].search.space) == {"lr", "steepness", "tau"}
    assert "cap" not in tuned[-1].settings
    assert {cell.search for cell in untuned} == {None}


def test_an_extension_keeps_the_settings_that_go_with_each_length(project):
    study = project.load("extends: table20\ntrial: {network: bitonic}", "paper")

    own = {(c.axes["n"], c.axes["steepness"]) for c in study.cells if not c.baseline}
    assert own == {(3, 6), (5, 20), (7, 29), (9, 32), (15, 25), (32, 124)}


def test_a_search_does_not_change_the_sigmoid_that_a_method_is_named_for(project):
    study = project.load(f"""
        trial: {{{TINY}}}
        grid: {{method: [error_free, diffsort_cauchy]}}
        search: {{space: {{sigmoid: {{choice: [optimal, cauchy]}}}}}}
    """)

    assert [cell.search and list(cell.search.space) for cell in study.cells] == [["sigmoid"], None]


def test_a_setting_may_stand_in_the_profiles_alone(project):
    text = "trial: {task: mnist_digits}\nprofiles: {quick: {trial: {n: 3}}}"

    assert [cell.settings["n"] for cell in project.load(text).cells] == [3]
    with pytest.raises(UserError, match="n: is missing"):
        project.load(text, "paper")


NUMBERS = "trial: {task: mnist_digits, n: 15, also_test_n: LENGTHS}"


@pytest.mark.parametrize("typed", ["[5, 32]", "[32, 5.0, 5]", '"5, 32"', "5 32", "5;32"])
def test_further_lengths_as_people_type_them_mean_the_same(project, typed):
    [cell] = project.load(NUMBERS.replace("LENGTHS", typed)).cells

    assert cell.settings["also_test_n"] == "5 32"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NUMBERS.replace("LENGTHS", "[5, 1]"), "also_test_n: must be at least 2"),
        (NUMBERS.replace("LENGTHS", str([*range(2, 20)])), "may list 16 lengths"),
        ("trial: {task: mnist_fragments, n: 4, also_test_n: 9}", "tiles change their size"),
        ("trial: {task: svhn, n: 4, scorer: jigsaw}", "not a scorer for svhn"),
        ("trial: {task: mnist_digits, n: 4, scorer: digit_cells, levels: 1}", "or at least 2"),
    ],
)
def test_a_mistake_in_our_own_recipe_is_named(project, text, message):
    with pytest.raises(UserError, match=message):
        project.load(text)
