"""A run's name follows what decides its result. Stored runs depend on these staying put."""

import json
from pathlib import Path

import pytest

from sortsweep.experiments.catalog import KINDS
from sortsweep.settings import Setting
from sortsweep.training.recipe import Recipe

SORTING = KINDS["sorting"]
PINNED = json.loads(Path(__file__).with_name("pinned_names.json").read_text())


def name(data="digest", **given):
    parsed = {key: SORTING.settings[key].parse(value) for key, value in given.items()}
    settings = SORTING.resolve({"task": "mnist_digits", "n": 3, "seed": 42} | parsed, {})
    return SORTING.run_name(settings, data)


@pytest.mark.parametrize("case", PINNED, ids=lambda case: case["name"][:8])
def test_names_stay_what_they_were(case):
    assert name(**case["given"]) == case["name"]


@pytest.mark.parametrize(
    ("given", "pinned"),
    [
        ({"method": "lapsum"}, "80597644b20bb3ac"),
        ({"method": "lapsum", "standardize": False, "temperature": 1.0}, "70058f206bfb8e58"),
        ({"method": "error_free"}, "1fa11c681f06bcc4"),
        ({"method": "lambdamart"}, "f9a65d072604ad96"),
        ({"method": "sortsweep.losses:mse"}, "ad7955f6ba1aae8e"),
    ],
)
def test_names_of_ranking_runs_stay_what_they_were(given, pinned):
    kind = KINDS["ranking"]
    settings = kind.resolve({"task": "own", "seed": 42} | given, {})

    assert kind.run_name(settings, "digest").startswith(pinned)


def test_spelling_defaults_and_ignored_settings_change_no_name():
    assert name(steepness=6) == name(steepness=6.0) == name() == name(temperature=9)
    assert name(method="neuralsort", steepness=1) == name(method="neuralsort", hard_weight=2)
    assert name(scorer="cnn", attention="released") == name()
    assert name(scorer="transformer") == name(scorer="transformer_s")


def test_settings_data_and_revisions_change_the_name(monkeypatch):
    names = [name(), name(steepness=7), name(seed=1), name(steps=10), name(data="other")]
    monkeypatch.setattr(Recipe, "revision", 99)

    assert len({*names, name()}) == 6


def test_a_later_setting_changes_no_name_while_it_has_its_default(monkeypatch):
    settings = SORTING.resolve({"task": "mnist_digits", "n": 3, "seed": 42}, {})
    monkeypatch.setitem(SORTING.settings, "noise", Setting(float, 0.0))

    assert SORTING.run_name(settings | {"noise": 0.0}, "digest") == name()
    assert SORTING.run_name(settings | {"noise": 1.0}, "digest") != name()


def test_editing_a_plugin_renames_its_runs_and_no_others(project):
    source = "import sortcore\nclass Own(sortcore.NeuralSort):\n    pass\n"
    study = project.study(
        "trial: {task: mnist_digits, n: 3}\ngrid: {method: [sinkhorn, 'own:Own']}"
    )

    def names(text):
        project.write("own.py", text)
        return [cell.finals[42].run for cell in project.plan(study).cells]

    first, edited = names(source), names(source + "# edited\n")
    declared = source.replace("pass", "revision = 1")

    assert first[0] == edited[0]
    assert first[1] != edited[1]
    assert names(declared) == names(declared + "# edited\n")
