"""The kind `figures`, against what the paper prints and what can be worked out by hand."""

import pytest

from sortsweep.errors import Invalid
from sortsweep.experiments.figures.kind import Figures, compute
from sortsweep.trial import Context


def figure(**given):
    return compute(Figures().resolve(given, {}), {}, Context())


@pytest.mark.parametrize(
    ("task", "n", "scorer", "parameters", "flops", "last_digit"),
    [
        ("mnist_digits", 3, "cnn", 855_041, 130e6, 1e6),
        ("mnist_digits", 3, "transformer_l", 3_104_257, 137e6, 1e6),
        ("svhn", 3, "transformer_s", 1_223_041, 210e6, 1e6),
        ("mnist_fragments", 4, "transformer", 86_545, 946e3, 1e3),
        ("cifar10_fragments", 4, "cnn", 85_057, 1.663e6, 1e3),
    ],
)
def test_sizes_are_the_papers(task, n, scorer, parameters, flops, last_digit):
    result = figure(figure="architecture", task=task, n=n, scorer=scorer)
    assert result.metrics["parameters"] == parameters
    assert result.metrics["flops"] == pytest.approx(flops, abs=last_digit / 2)
    for key, total in result.metrics.items():
        assert sum(layer[key] for layer in result.details["layers"]) == total


def test_cauchy_merges_the_pairs_after_9_and_15_swaps():
    methods = figure(figure="repeated_swaps").details["methods"]
    apart = [sum(abs(x - y) >= 0.001 for x, y in pair) for pair in methods["diffsort_cauchy"]]
    assert apart == [9, 15]
    assert [pair[-1] for pair in methods["error_free"]] == [[0, 4], [0, 8]]


def test_only_the_error_free_network_returns_its_inputs():
    methods = figure(figure="sorting_accuracy", lists=200).details["methods"]
    assert [name for name, found in methods.items() if max(found["error"]) == 0] == ["error_free"]
    assert set(methods["error_free"]["acc_em"]) == {100}
    assert methods["diffsort_reciprocal"]["acc_em"][-1] < 90


@pytest.mark.parametrize(("n", "sizes"), [(3, [3]), (9, [4, 5]), (10, [4, 4, 2])])
def test_the_split_has_the_blocks_of_the_hard_loss(n, sizes):
    assert list(map(len, figure(figure="split", n=n).details["blocks"])) == sizes


@pytest.mark.parametrize(
    ("given", "key"),
    [
        ({}, "figure"),
        ({"figure": "wiring"}, "n"),
        ({"figure": "architecture", "task": "svhn", "n": 3, "scorer": "transformer"}, "scorer"),
        ({"figure": "architecture", "task": "mnist_fragments", "n": 3, "scorer": "cnn"}, "n"),
    ],
)
def test_a_mistake_names_its_key(given, key):
    with pytest.raises(Invalid) as caught:
        Figures().resolve(given, {})
    assert caught.value.key == key
