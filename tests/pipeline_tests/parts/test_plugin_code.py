"""A plug-in's runs follow all of the user's code that it imports."""

import hashlib
import shutil

import pytest
from project_support import TINY, Folder

import sortsweep

pytestmark = pytest.mark.usefixtures("one_thread")
IMPLEMENTATION = """
import torch

class S(torch.nn.Module):
    {revision}
    def __init__(self, item_shape):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.ones(1))

    def forward(self, items):
        from helper import SIGN
        return {sign}SIGN * items.flatten(2).sum(2) + 0 * self.unused
"""


def write_package(project, sign="+", revision="", helper="SIGN = +1"):
    project.write("pkg/__init__.py", "from .impl import S")
    project.write("pkg/impl.py", IMPLEMENTATION.format(sign=sign, revision=revision))
    project.write("helper.py", helper)
    return project.study(f"trial: {{{TINY}, scorer: 'pkg:S'}}")


def score(project, study):
    plan, ran = project.train(study)
    return len(ran), plan.records[plan.cells[0].finals[42].run].metrics["test_ew"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"sign": "-"}),
        ({}, {"helper": "SIGN = -1"}),
        ({"revision": "revision = 1"}, {"revision": "revision = 2", "sign": "-"}),
    ],
)
def test_flipping_a_sign_in_an_imported_file_trains_the_run_again(project, before, after):
    _, first = score(project, write_package(project, **before))
    trained, flipped = score(project, write_package(project, **after))

    assert trained == 1
    assert flipped != first
    assert score(project, write_package(project, **before)) == (0, first)


def test_two_projects_in_one_process_each_get_their_own_module(project, tmp_path):
    study = write_package(project)
    other = Folder(shutil.copytree(project.root, tmp_path / "other"))
    write_package(other, sign="-")

    assert score(other, study)[1] != score(project, study)[1]


def test_a_plugin_of_one_file_keeps_the_revision_that_it_had(project):
    source = "import json, numpy, sortcore\nclass Own(sortcore.NeuralSort):\n    pass\n"
    project.write("pkg/__init__.py", '"""No code."""')
    project.write("pkg/own.py", source)
    plan = project.plan(project.study(f"trial: {{{TINY}, method: 'pkg.own:Own'}}"))

    digest = hashlib.sha256(source.encode()).hexdigest()
    assert plan.cells[0].finals[42].revisions["method"] == digest


def test_an_empty_note_is_named_as_damaged_and_written_again(project, caplog):
    study = write_package(project)
    name = project.plan(study).cells[0].finals[42].run
    [note] = project.root.glob("data/plugins/*.json")
    note.write_text("")

    assert project.plan(study).cells[0].finals[42].run == name
    assert f"{note} is damaged" in caplog.text


def test_loading_old_weights_into_edited_code_warns_and_names_the_file(project):
    _, [job] = project.train(write_package(project, revision="revision = 1"))
    write_package(project, revision="revision = 1", sign="-")

    with pytest.warns(UserWarning, match=r"^pkg/impl.py has changed since"):
        sortsweep.load_scorer(job.run)


LOSSES = """
import torch

def pairwise(scores, keys, mask, margin=1.0, **settings):
    assert mask.all() and mask.shape == scores.shape and settings == {"power": 2}
    wrong = (margin + scores[:, :, None] - scores[:, None]).relu() ** settings["power"]
    return wrong[keys[:, :, None] < keys[:, None]].mean()

def forgetful(scores, keys, mask):
    return (scores - keys) ** 2
"""


def test_a_plain_loss_function_is_a_method_with_settings_of_its_own(project):
    project.write("losses.py", LOSSES)
    trial = f"{TINY.replace('steps: 20', 'steps: 60')}, method: 'losses:pairwise', power: 2"
    plan, ran = project.train(project.study(f"trial: {{{trial}}}\ngrid: {{margin: [0.5, 1]}}"))

    curves = [plan.records[job.run].curve for job in ran]
    assert curves[0][0]["loss"] < curves[1][0]["loss"]
    assert all(curve[-1]["valid_ew"] > 50 for curve in curves)  # chance is 25


def test_a_loss_function_is_refused_where_a_sorter_is_needed(project):
    project.write("losses.py", LOSSES)

    with pytest.raises(sortsweep.UserError, match=r"loss function.*speed"):
        project.load("kind: speed\ntrial: {method: 'losses:forgetful'}")
