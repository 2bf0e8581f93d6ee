"""One trial, as a plain function."""

import math
import time
from pathlib import Path

import pytest
import torch
from training_support import SORTING, settings

from sortsweep.experiments.sorting.trial import Learner, train
from sortsweep.parts.methods import METHODS
from sortsweep.studies import load_studies
from sortsweep.studies.project import load_project
from sortsweep.training.archive import pack, unpack
from sortsweep.training.images import shifted, warped
from sortsweep.training.recipe import Recipe
from sortsweep.trial import Context, OutOfTime

pytestmark = pytest.mark.usefixtures("one_thread")


def test_a_seed_gives_the_same_scores_and_another_seed_others(digits):
    first, again, other = (train(settings(seed=seed), digits, Context()) for seed in (1, 1, 2))

    assert (first.metrics, first.curve) == (again.metrics, again.curve)
    assert first.curve != other.curve


def test_a_run_that_is_stopped_at_every_step_ends_as_one_that_never_was(digits):
    # The Transformer has dropout.
    chosen = settings(scorer="transformer", shift=1, image_warp=0.5, steps=12, halve_lr_every=5)
    saved = [None]
    context = {"load": lambda: saved[-1], "save": saved.append}
    for _ in range(7):
        with pytest.raises(OutOfTime):
            train(chosen, digits, Context(**context, deadline=time.time() - 1))
    stopped = train(chosen, digits, Context(**context, stop_at=8))
    resumed, whole = train(chosen, digits, Context(**context)), train(chosen, digits, Context())

    assert (stopped.outcome, stopped.weights) == ("stopped", None)
    assert "test_em" not in stopped.metrics
    assert (resumed.metrics, resumed.curve) == (whole.metrics, whole.curve)
    torch.testing.assert_close(
        unpack(resumed.weights, ""), unpack(whole.weights, ""), rtol=0, atol=0
    )


def test_the_test_score_is_that_of_the_best_validation_checkpoint(digits):
    # A rate this high makes the curve go down as well as up.
    long = train(settings(lr=0.1, steps=40, evaluations=20), digits, Context())
    best = max(long.curve, key=lambda point: point["valid_ew"])
    cut = train(settings(lr=0.1, steps=best["step"], evaluations=1), digits, Context())

    assert best["step"] == long.metrics["best_step"] < 40
    assert long.metrics == cut.metrics


@pytest.mark.parametrize("method", ["error_free", "neuralsort", "sinkhorn", "fast_sort"])
def test_a_run_that_blows_up_is_a_diverged_result(digits, method):
    result = train(settings(method=method, lr=1e20), digits, Context())

    assert (result.outcome, result.metrics) == ("diverged", {})
    assert "step 10" in result.details["reason"]


def test_the_error_free_method_is_diffsort_plus_the_hard_loss(digits):
    def first_loss(**given):
        return float(Learner(settings(**given), digits, "cpu").step(1))

    soft = first_loss(method="diffsort_optimal")
    once, twice = (first_loss(hard_weight=weight) - soft for weight in (1.0, 2.0))

    assert first_loss(hard_weight=0.0) == soft
    assert once > 0
    assert twice == pytest.approx(2 * once, rel=1e-4)


def test_the_learning_rate_halves_on_schedule():
    chosen = {"lr": 8.0, "halve_lr_every": 10}

    assert [Recipe.of(chosen).learning_rate(step) for step in (1, 10, 11, 21)] == [8, 8, 4, 2]


def test_a_warp_moves_each_image_in_its_own_way_by_about_its_pixels():
    down, across = torch.meshgrid(torch.arange(28.0), torch.arange(112.0), indexing="ij")
    items = torch.stack([down, across]).expand(100, 3, 2, 28, 112)  # a pixel holds its place

    moves = warped(items, 2, torch.Generator().manual_seed(0)) - items

    inner = moves[..., 10:-10, 10:-10]
    assert inner.mean().abs() < 0.1
    assert 1 < inner.std(dim=(0, 1)).min() < inner.std(dim=(0, 1)).max() < 2.3
    assert inner.diff().abs().mean() < 0.2  # neighbours move alike
    assert torch.allclose(warped(items, 0, torch.Generator()), items, atol=1e-4)


def test_a_warp_changes_training_and_departs_from_the_paper(digits):
    plain, bent = (settings(seed=1, image_warp=pixels) for pixels in (0, 1))

    assert Learner(plain, digits, "cpu").step(1) != Learner(bent, digits, "cpu").step(1)
    assert (SORTING.protocol(bent)["image_warp"], "image_warp" in SORTING.named(plain)) == (
        0,
        False,
    )


def test_each_image_gets_a_shift_of_its_own():
    items = torch.zeros(50, 4, 1, 7, 7)
    items[..., 3, 3] = 1

    places = shifted(items, 1, torch.Generator().manual_seed(0)).nonzero()[:, -2:]

    assert len(places) == 200
    assert {tuple(place) for place in places.tolist()} == {
        (y, x) for y in (2, 3, 4) for x in (2, 3, 4)
    }


def test_a_checkpoint_with_code_in_it_is_refused(digits):
    with pytest.raises(Exception, match="holds more than tensors"):
        train(settings(), digits, Context(load=lambda: pack({"progress": Path("object")})))


@pytest.mark.parametrize("name", ["neuralsort", "sinkhorn", "fast_sort", "lapsum", "softsort"])
def test_the_defaults_of_a_method_are_those_of_its_sorter(name):
    method = METHODS[name]()

    assert vars(method) == {key: getattr(type(method.sorter())(), key) for key in vars(method)}


def test_every_model_of_the_paper_trains_at_full_width_on_its_longest_sequence(project, real):
    longest = {}
    for study in load_studies(load_project(project.root, "paper")):
        for cell in study.cells if study.table.isdigit() else []:
            key = tuple(cell.settings[part] for part in ("task", "scorer", "method"))
            longest[key] = max(longest.get(key, cell.settings), cell.settings, key=lambda s: s["n"])

    assert len(longest) == 13 + 10 + 8 + 8
    for key, cell in longest.items():
        assert cell["width"] == 1
        learner = Learner(cell | {"seed": 42, "batch_size": 1}, real(cell), "cpu")
        before = learner.weights()["scorer"]
        losses = [float(learner.step(step)) for step in (1, 2)]
        after = learner.weights()["scorer"]
        assert all(map(math.isfinite, losses)), key
        # Weight decay alone moves a weight by a hundredth of this.
        assert max((after[k] - before[k]).abs().max() for k in before) > cell["lr"] / 2, key


def test_every_cell_of_the_papers_tables_takes_a_step(project, real):
    studies = load_studies(load_project(project.root, "paper"))
    cells = [cell for study in studies if study.table.isdigit() for cell in study.cells]
    narrow = {"seed": 42, "batch_size": 1, "width": 0.125}

    assert sum(not cell.skipped for cell in cells) > 339  # as many as the paper has values
    for cell in (cell.settings for cell in cells if not cell.skipped):
        assert Learner(cell | narrow, real(cell), "cpu").step(1).isfinite(), cell


@pytest.mark.parametrize(
    "given",
    [
        {"task": "mnist_digits", "n": 3, "downscale": 2},
        {"task": "svhn", "n": 3, "downscale": 2, "lr": 1e-3, "steps": 300},
        {"task": "mnist_fragments"},
        {"task": "cifar10_fragments", "steepness": 5.0},
    ],
    ids=lambda given: given["task"],
)
def test_the_loss_of_a_small_model_falls_on_real_images(real, given):
    chosen = settings(**{"steps": 150} | given)
    curve = train(chosen, real(chosen), Context()).curve

    assert curve[-1]["loss"] < 0.97 * curve[0]["loss"]
