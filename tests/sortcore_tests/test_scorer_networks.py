"""The scorers are the paper's, and attend to what they say."""

import pytest
import torch
from torch import nn

from sortcore.scorers import BackboneScorer, CNNScorer, build_scorer

DIGITS, HOUSE, MNIST_TILE, CIFAR_TILE = (1, 28, 112), (3, 54, 54), (1, 14, 14), (3, 16, 16)
PAPER = [
    ("mnist_digits", "cnn", DIGITS, 855_041),
    ("mnist_digits", "transformer_s", DIGITS, 665_345),
    ("mnist_digits", "transformer_l", DIGITS, 3_104_257),
    ("svhn", "cnn", HOUSE, 1_225_665),
    ("svhn", "transformer_s", HOUSE, 1_223_041),
    ("svhn", "transformer_l", HOUSE, 3_474_881),
    ("fragments", "cnn", MNIST_TILE, 84_481),
    ("fragments", "transformer", MNIST_TILE, 86_545),
    ("fragments", "cnn", CIFAR_TILE, 85_057),
    ("fragments", "transformer", CIFAR_TILE, 87_121),
]
GENERAL = [
    ("general", name, shape)
    for name in ("cnn", "transformer")
    for shape in [(7,), (1, 1, 1), (1, 3, 200), (3, 97, 61)]
]


def parameters(model):
    return sum(parameter.numel() for parameter in model.parameters())


def influences(scorer, shape, batch=3, n=4):
    """Which items of a batch the score of item (0, 0) depends on."""
    items = torch.rand(batch, n, *shape, requires_grad=True)
    scorer.eval()(items)[0, 0].backward()
    return items.grad.flatten(2).ne(0).any(-1)


@pytest.mark.parametrize(("family", "name", "shape", "count"), PAPER)
def test_parameter_counts_are_the_papers(family, name, shape, count):
    assert parameters(build_scorer(name, shape, family=family)) == count
    assert parameters(build_scorer(name, shape, family=family, width=0.25)) < count / 3


@pytest.mark.parametrize(("family", "name", "shape"), [row[:3] for row in PAPER] + GENERAL)
def test_a_score_depends_on_neither_item_order_nor_other_sequences(family, name, shape):
    scorer = build_scorer(name, shape, family=family, width=0.25).double().eval()
    items = torch.rand(3, 4, *shape, dtype=torch.float64)
    order = torch.tensor([2, 0, 3, 1])
    scores = scorer(items)

    assert scores.std(dim=1).min() > 1e-7
    torch.testing.assert_close(scorer(items[:, order]), scores[:, order], rtol=0, atol=1e-10)
    torch.testing.assert_close(scorer(items[1:2]), scores[1:2], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("family", "name", "shape", "attention", "seen"),
    [
        ("fragments", "cnn", MNIST_TILE, "within", (0, 0)),
        ("fragments", "transformer", MNIST_TILE, "within", 0),
        ("mnist_digits", "transformer_s", DIGITS, "within", 0),
        ("fragments", "transformer", MNIST_TILE, "released", (slice(None), 0)),
        ("svhn", "transformer_s", HOUSE, "released", (slice(None), 0)),
        ("svhn", "transformer_l", HOUSE, "released", (slice(None), 0)),
        ("mnist_digits", "transformer_s", DIGITS, "released", ...),
        ("mnist_digits", "transformer_l", DIGITS, "released", ...),
    ],
)
def test_what_an_item_attends_to(family, name, shape, attention, seen):
    scorer = build_scorer(name, shape, family=family, width=0.25, attention=attention)
    expected = torch.zeros(3, 4, dtype=torch.bool)
    expected[seen] = True

    assert torch.equal(influences(scorer, shape), expected)


def test_the_fast_layout_computes_table_4_as_printed():
    scorer = CNNScorer(DIGITS)
    first, second = (layer for layer in scorer.modules() if isinstance(layer, nn.Conv2d))
    hidden, last = (layer for layer in scorer.modules() if isinstance(layer, nn.Linear))
    printed = nn.Sequential(first, nn.ReLU(), nn.MaxPool2d(2), second, nn.ReLU(), nn.MaxPool2d(2))
    items = torch.rand(2, 3, *DIGITS)

    features = printed(items.flatten(0, 1)).movedim(1, -1).flatten(1)

    torch.testing.assert_close(scorer(items), last(hidden(features).relu()).view(2, 3))


@pytest.mark.parametrize("frozen", [True, False])
def test_a_backbone_keeps_its_statistics_and_learns_only_if_it_is_not_frozen(frozen):
    backbone = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.AdaptiveAvgPool2d(1))
    scorer = BackboneScorer((1, 8, 8), backbone, frozen=frozen).train()

    scorer(torch.rand(2, 3, 1, 8, 8)).sum().backward()

    assert backbone[1].num_batches_tracked == 0
    assert (backbone[0].weight.grad is None) == frozen
    assert scorer.head[-1].weight.grad.any()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: build_scorer("transformer", DIGITS, family="svhn"), "transformer_s"),
        (lambda: build_scorer("cnn", DIGITS, width=0), "width"),
        (lambda: build_scorer("cnn", DIGITS, attention="all"), "within, released"),
        (lambda: build_scorer("cnn", (28, 28)), "item_shape"),
        (lambda: CNNScorer(DIGITS)(torch.rand(5, *DIGITS)), r"\(batch, n, 1, 28, 112\)"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
