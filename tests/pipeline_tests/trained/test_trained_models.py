"""Using the model of a finished run."""

import re

import torch
from PIL import Image
from project_support import TINY

import sortsweep
from sortsweep import cli
from sortsweep.parts.tasks import make_sequences


def test_a_trained_model_loads_and_puts_files_in_order(project, capsys):
    plan, [job] = project.train(project.study(f"trial: {{{TINY.replace('20', '200')}}}"))
    task = make_sequences("mnist_fragments", plan.cells[0].data.arrays(), 4)
    [(items, keys)] = task.evaluation_batches("test", 100)

    with torch.no_grad():
        right = (sortsweep.load_scorer(job.run[:10])(items).argsort() == keys.argsort()).all(dim=1)
    assert right.sum() == plan.records[job.run].metrics["test_em"]

    index = right.nonzero()[0, 0]
    files = [f"tile {key}.png" for key in keys[index].tolist()]
    for file, picture in zip(files, task.pictures(items[index]), strict=True):
        Image.fromarray(picture[..., 0]).save(file)
    assert cli.main(["predict", job.run[:10], *files]) == 0
    assert [line.split("\t")[0] for line in capsys.readouterr().out.splitlines()] == sorted(files)


def test_a_jigsaw_model_asks_for_all_its_tiles(project, capsys):
    _, [job] = project.train(project.study(f"trial: {{{TINY}, scorer: jigsaw}}"))

    assert cli.main(["predict", job.run, "a.png", "b.png"]) == 1
    assert re.search("4 tiles.*2 files", capsys.readouterr().err)
