"""A user's own data, from the source to the tables."""

import numpy as np
import pytest
import torch
from data_support import digits, prepare
from PIL import Image
from training_support import settings

from sortsweep import cli
from sortsweep.experiments.sorting.trial import Learner
from sortsweep.parts import tasks


class Scorer(torch.nn.Module):
    def __init__(self, slope):
        super().__init__()
        self.slope = slope

    def forward(self, items):
        return self.slope * items[..., 0]


def learner_on(root, values, **given):
    """Its first feature puts the items in the right order, and breaks their ties at random."""
    noise = np.random.default_rng(0).random((len(values), 2)) / 2
    np.savez(root / "mine.npz", x=noise + values[:, None], y=values)
    arrays = prepare(root, "mine", source="mine.npz").arrays()
    return Learner(settings(task="mine", n=5, **given), arrays, "cpu")


@pytest.mark.parametrize("selection", ["valid_ew", "released"])
def test_with_ties_a_perfect_scorer_gets_100_and_a_constant_one_chance(tmp_path, selection):
    sizes = {"valid_sequences": 2_000, "test_sequences": 2_000}
    learner = learner_on(tmp_path, np.arange(2_000) % 2, selection=selection, **sizes)

    learner.scorer = Scorer(1)
    assert learner.validate() == ({"valid_em": 100, "valid_ew": 100}, 100)
    assert learner.test()["test_em"] == 100
    learner.scorer = Scorer(0)
    # Six of the 32 sequences of five bits are in order.
    assert learner.test()["test_em"] == pytest.approx(100 * 6 / 32, abs=2)


@pytest.mark.parametrize("method", ["error_free", "fast_sort", "neuralsort"])
def test_with_ties_any_right_order_costs_less_than_a_wrong_one(tmp_path, method):
    learner = learner_on(tmp_path, np.arange(200) % 2, method=method)
    keys, items = torch.tensor([[0.0, 0, 0, 1, 1]]), torch.eye(5)[None]

    def loss(*scores):
        return learner.objective(torch.tensor([scores]).float(), keys, items).item()

    assert loss(2, 1, 0, 4, 3) < loss(0, 1, 3, 2, 4)
    learner.sequences.ties = "stable"  # as on the paper's tasks
    assert loss(2, 1, 0, 4, 3) > loss(0, 1, 3, 2, 4)


def test_the_papers_tasks_keep_the_strict_score():
    task = tasks.task_of(settings(task="mnist_digits", n=3))

    found = task.measure(torch.tensor([[2.0, 1.0, 3.0]]), torch.tensor([[7, 7, 8]]), "test")

    assert (found["test_em"], found["test_em_ties"]) == (0, 100)


def test_with_ties_shuffled_a_right_list_counts_one_over_the_orders_of_its_ties():
    keys = torch.tensor([[7, 3, 7, 3, 7], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [1, 2, 3, 4, 5]])
    scores = keys.float()
    scores[2, 0], scores[3, 4] = 9, torch.nan

    found = tasks.task_of(settings(task="mnist_digits", n=5)).measure(scores, keys, "test")

    assert found["test_em"] == 50
    assert found["test_shuffled_em"] == pytest.approx(100 * (1 / (2 * 6) + 1) / 4, abs=1e-4)


def test_long_sequences_are_measured_in_parts_to_the_same_score():
    keys = torch.arange(512).expand(2_500, -1)
    scores = torch.cat([keys[:500], -keys[500:]]).float()

    assert tasks.task_of(settings()).measure(scores, keys, "valid")["valid_em"] == 20


@pytest.mark.parametrize(("attention", "most"), [("within", 1_024), ("released", 8 * 512)])
def test_a_long_test_is_scored_in_small_batches_unless_that_would_change_it(
    tmp_path, attention, most
):
    given = {"batch_size": 1, "also_test_n": "512", "test_sequences": 8, "attention": attention}
    learner = learner_on(tmp_path, np.arange(4_000), scorer="transformer", **given)
    sizes = []
    learner.scorer.register_forward_pre_hook(lambda _, x: sizes.append(x[0].shape[:2].numel()))

    learner.test()

    assert max(sizes) == most


def test_a_smaller_evaluation_batch_gives_the_same_scores(tmp_path):
    scores = []
    for batch_size in (1, 4_096):
        given = {"batch_size": batch_size, "also_test_n": "40", "scorer": "transformer"}
        scores.append(learner_on(tmp_path, np.arange(400), **given).test())

    assert scores[0] == pytest.approx(scores[1], abs=0.06)  # rounding may swap one pair


def test_predict_scales_16_bit_files_as_training_did(tmp_path):
    pixels = digits()["train_items"][:20] // 2
    for i, picture in enumerate(pixels):
        Image.fromarray(picture[0].astype(np.uint16) << (4 + (i == 19))).save(tmp_path / f"{i}.png")
    (tmp_path / "t.csv").write_text("path,value\n" + "".join(f"{i}.png,{i}\n" for i in range(20)))
    facts = prepare(tmp_path, "mine", source="t.csv").facts

    items = tasks.pictures_to_items("mine", [tmp_path / "0.png"], (1, 28, 28), facts)

    assert np.array_equal((255 * items[0]).round(), pixels[0])


def test_the_commands_say_what_was_read_and_how_few_items_were_tested(project, capsys, caplog):
    rows = np.arange(34)
    np.savez(project.root / "few.npz", x=np.c_[rows, rows % 3], y=rows, qid=rows)
    params = (project.root / "params.yaml").read_text()
    project.write("params.yaml", params.replace("\ndata:\n", "\ndata:\n  few: {source: few.npz}\n"))
    sizes = "steps: 4, evaluations: 1, valid_sequences: 10, test_sequences: 10"
    study = project.study(f"trial: {{task: few, n: 5, method: neuralsort, {sizes}}}")
    project.train(study)

    for command, expected in [
        ("data", "24 training"),
        ("run", "on 5 test items"),
    ]:
        caplog.clear()
        assert cli.main([command, str(study)]) == 0
        assert expected in capsys.readouterr().out
        assert caplog.text.count("Unused arrays: qid") == 1
    assert cli.main(["report"]) == 0
    [page] = (project.root / "reports" / "quick").glob("*.html")
    assert "on 5 test items" in page.read_text()
