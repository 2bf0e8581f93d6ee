"""The settings that our own scorers train with."""

import pytest
import torch
from torch import nn
from training_support import settings

from sortsweep.experiments.sorting.trial import Learner, train
from sortsweep.training.archive import pack, unpack
from sortsweep.training.optimizer import Optimizer
from sortsweep.training.precision import uses_bfloat16
from sortsweep.training.recipe import Recipe
from sortsweep.trial import Context

pytestmark = pytest.mark.usefixtures("one_thread")
RECIPE = {"optimizer": "muon", "schedule": "one_cycle", "clip": 1.0, "steepening": 10.0}
RECIPE |= {"precision": "mixed", "method": "diffsort_cauchy"}
NUMBERS = {"task": "mnist_digits", "scorer": "digit_cells", "n": 8, "batch_size": 4}


def test_one_cycle_rises_and_falls_and_the_steepness_grows_geometrically(digits):
    chosen = settings(**RECIPE, steps=101, steepness=2.0)
    rates = [Recipe.of(chosen).learning_rate(step) / chosen["lr"] for step in range(1, 102)]
    learner, seen = Learner(chosen, digits, "cpu"), []
    for step in (1, 51, 101):
        learner.step(step)
        seen.append(learner.sorter.steepness)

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

    optimizer.step(1)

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
