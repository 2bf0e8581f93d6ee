"""The settings that our own scorers train with."""

import copy

import pytest
import torch
from torch import nn
from training_support import settings

from sortsweep.experiments.sorting.trial import Learner, train
from sortsweep.running.execution import fresh_state
from sortsweep.training.archive import pack, unpack
from sortsweep.training.muon import Muon
from sortsweep.training.optimizer import Optimizer
from sortsweep.training.precision import allows_tf32, uses_bfloat16
from sortsweep.training.recipe import Recipe
from sortsweep.trial import Context

pytestmark = pytest.mark.usefixtures("one_thread")
RECIPE = {"optimizer": "muon", "schedule": "one_cycle", "clip": 1.0, "steepening": 10.0}
RECIPE |= {"precision": "mixed", "method": "diffsort_cauchy"}
NUMBERS = {"task": "mnist_digits", "scorer": "digit_cells", "n": 8, "batch_size": 4}


def test_a_study_deepens_the_digit_cells_and_adds_their_own_loss(digits):
    def learner(**given):
        return Learner(settings(**NUMBERS, downscale=2, **given), digits, "cpu")

    def gradient(weight):
        one = learner(level_weight=weight)
        batch = one.sequences.train_batch(4, torch.Generator().manual_seed(0))
        return torch.autograd.grad(one.loss(*batch), [*one.scorer.parameters()][-1])[0]

    plain, once, twice = map(gradient, (0, 1, 2))

    assert (once - plain).norm() > 0.1 * plain.norm()
    assert (twice - 2 * once + plain).norm() < 1e-3 * once.norm()
    assert len(learner(cell_depth=2).scorer.state_dict()) > len(learner().scorer.state_dict())


def test_one_cycle_rises_and_falls_and_the_steepness_grows_geometrically(digits):
    chosen = settings(**RECIPE, steps=101, steepness=2.0)
    rates = [Recipe.of(chosen).learning_rate(step) / chosen["lr"] for step in range(1, 102)]
    learner, seen = Learner(chosen, digits, "cpu"), []
    learner.scorer.register_forward_hook(lambda *_: seen.append(learner.sorter.steepness))
    for step in (1, 51, 101):
        learner.step(step)

    assert rates.index(max(rates)) == 15
    assert 0 < rates[-1] < rates[0] < 0.05 < 0.99 < max(rates) <= 1
    assert seen == pytest.approx([2, 2 * 10**0.5, 20])


@pytest.mark.parametrize(
    ("cpu", "expected"),
    [
        ({"cpu_name": "AMD EPYC", "avx512_bf16": True}, True),
        ({"cpu_name": "AMD EPYC", "avx512_bf16": False}, False),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True}, False),
        ({"cpu_name": "Intel Xeon", "avx512_bf16": True, "amx_bf16": True}, True),
        ({"cpu_name": "Apple M2"}, False),
    ],
)
def test_mixed_means_bfloat16_only_on_a_cpu_that_gains_from_it(monkeypatch, cpu, expected):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: cpu)

    assert uses_bfloat16("mixed", "cpu") is expected
    assert not uses_bfloat16("float32", "cpu")


@pytest.mark.parametrize("sigmoid", ["optimal", "logistic_art"])
def test_steepening_ends_with_the_gradient_of_the_steeper_network(digits, sigmoid):
    def last_gradient(**given):
        learner = Learner(settings(sigmoid=sigmoid, **given), digits, "cpu")
        learner.learn = lambda *batch: torch.autograd.grad(
            learner.loss(*batch), next(learner.scorer.parameters())
        )[0]
        return learner.step(learner.recipe.steps)

    expected = last_gradient(steepness=20.0)

    found = last_gradient(steepness=2.0, steepening=10.0)
    assert (found - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("as_tensor", [False, True])
def test_muon_follows_pytorchs_and_goes_on_from_its_checkpoint(as_tensor):
    draws = torch.Generator().manual_seed(0)
    start = [torch.randn(shape, generator=draws) for shape in [(6, 20), (20, 6)]]
    theirs = [matrix.clone() for matrix in start]
    peer = torch.optim.Muon(theirs, 0.1, 0.5, adjust_lr_fn="match_rms_adamw")
    for step in range(4):
        if step == 1:
            ours = [matrix.clone() for matrix in theirs]
            muon = Muon(ours, 0.1, 0.5)
            muon.load_state_dict(copy.deepcopy(peer.state_dict()))
            muon.param_groups[0]["lr"] = torch.tensor(0.1) if as_tensor else 0.1
        for matrix in theirs:
            matrix.grad = torch.randn(matrix.shape, generator=draws)
        peer.step()
        if step:
            for matrix, other in zip(ours, theirs, strict=True):
                matrix.grad = other.grad
            muon.step()

    torch.testing.assert_close(ours, theirs, atol=0.01, rtol=0)


def test_a_trial_starts_without_tf32_and_is_deterministic_only_if_its_study_asks(digits):
    torch.backends.cudnn.allow_tf32 = True  # as in a new process
    assert allows_tf32("cuda")
    with fresh_state(1):
        assert not allows_tf32("cuda")
        details = train(settings(steps=2, deterministic_algorithms=True), digits, Context()).details
        assert torch.are_deterministic_algorithms_enabled()
    with fresh_state(1):
        assert not torch.are_deterministic_algorithms_enabled()
    assert (details["tf32"], details["cuda_graph"]) == (False, False)


def test_each_part_of_the_recipe_changes_the_weights(digits):
    def trained(**given):
        learner = Learner(settings(**given), digits, "cpu")
        for step in (1, 2, 3):
            learner.step(step)
        return torch.cat([weight.flatten() for weight in learner.scorer.parameters()])

    plain = trained()

    for key, value in (RECIPE | {"clip": 1e-3}).items():
        unavailable = key == "precision" and not uses_bfloat16(value, "cpu")
        assert torch.equal(trained(**{key: value}), plain) == unavailable, key


def test_muon_takes_an_orthogonal_step_in_a_channels_last_kernel():
    layers = nn.Sequential(nn.Conv2d(4, 6, 3), nn.Flatten(), nn.Linear(6, 1))
    layers.to(memory_format=torch.channels_last)
    kernel, before = layers[0].weight, layers[0].weight.detach().clone()
    optimizer = Optimizer(
        layers.parameters(), Recipe.of(settings(optimizer="muon", weight_decay=0.0))
    )
    grad = torch.randn(6, 36, generator=torch.Generator().manual_seed(0))
    grad *= torch.logspace(0, 1, 6)[:, None]
    (kernel.flatten(1) * grad).sum().backward()

    optimizer.schedule(1)
    optimizer.step()

    step = (before - kernel.detach()).flatten(1)
    assert torch.linalg.cond(step) < 2 < torch.linalg.cond(grad)
    assert torch.cosine_similarity(step, grad).min() > 0.8


@pytest.mark.parametrize("given", [NUMBERS, {"scorer": "jigsaw"}], ids=["digits", "jigsaw"])
def test_a_resumed_run_of_our_recipe_ends_as_one_that_was_never_stopped(digits, given):
    chosen, saved = settings(**RECIPE, **given, steps=12), [None]
    context = {"load": lambda: saved[-1], "save": saved.append}

    train(chosen, digits, Context(**context, stop_at=8))
    checkpoint = unpack(saved[-1], "")
    checkpoint["progress"]["cpu_seconds"] += 1000
    saved.append(pack(checkpoint))
    resumed, whole = train(chosen, digits, Context(**context)), train(chosen, digits, Context())

    assert (resumed.metrics, resumed.curve) == (whole.metrics, whole.curve)
    assert resumed.details["cpu_seconds"] > 1000 > whole.details["cpu_seconds"] > 0


def test_a_model_is_tested_at_another_length_on_that_lengths_own_sequences(digits):
    chosen = settings(**NUMBERS, also_test_n="3 8")
    result = train(chosen, digits, Context())
    shorter = Learner(settings(**NUMBERS | {"n": 3}), digits, "cpu")
    shorter.load_weights(unpack(result.weights, ""))
    expected = shorter.test()

    assert "test_em_n8" not in result.metrics
    for metric in ("test_em", "test_ew", "flops"):
        assert result.metrics[f"{metric}_n3"] == expected[metric] != result.metrics[metric]


def test_the_jigsaw_scorer_solves_real_photographs_in_seconds(real):
    given = {"task": "cifar10_fragments", "n": 9, "scorer": "jigsaw", "steepness": 3.0}
    chosen = settings(**given, steps=60, method="diffsort_cauchy")

    assert train(chosen, real(chosen), Context()).metrics["valid_em"] > 40


def test_a_plugin_scorer_gets_contiguous_tiles_and_not_the_profiles_precision(project, real):
    project.write(
        "own.py",
        """
        import torch

        class Flat(torch.nn.Linear):
            def __init__(self, item_shape):
                super().__init__(torch.Size(item_shape).numel(), 1)

            def forward(self, items):
                return super().forward(items.view(*items.shape[:2], -1))[..., 0]
        """,
    )
    text = "trial: {task: cifar10_fragments, n: 4}\ngrid: {scorer: [cnn, 'own:Flat']}"
    built_in, own = (cell.settings for cell in project.load(text, "cpu").cells)

    assert (built_in["precision"], own["precision"]) == ("mixed", "float32")
    assert Learner(own | {"seed": 1}, real(own), "cpu").step(1).isfinite()
