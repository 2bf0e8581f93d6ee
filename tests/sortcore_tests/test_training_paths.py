"""The faster ways to train on a CPU compute what the plain layers and losses do."""

import copy

import pytest
import torch
from torch import nn

from sortcore import DiffSort, ErrorFreeSort, hard_loss, networks, soft_loss
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.scorers import build_scorer
from sortcore.scorers.convolution import PatchConv2d
from sortcore.scorers.encoder import EncoderLayer
from sortcore.scorers.kernels import dropout


def value_and_gradients(function, *inputs):
    value = function()
    weights = torch.randn(value.shape, generator=torch.Generator().manual_seed(1)).to(value.dtype)
    return value, torch.autograd.grad(value, inputs, weights)


@pytest.mark.parametrize("sigmoid", SIGMOIDS)
@pytest.mark.parametrize(("n", "steepness"), [(2, 1.0), (9, 5.0), (9, 1e4), (40, 30.0)])
def test_a_networks_loss_is_the_soft_loss_of_its_matrix(sigmoid, n, steepness):
    sorter = DiffSort(steepness, sigmoid=sigmoid)
    scores, keys = torch.randn(7, n).double().requires_grad_(), torch.randint(5, (7, n))

    torch.testing.assert_close(
        value_and_gradients(lambda: sorter.loss(scores, keys), scores),
        value_and_gradients(lambda: soft_loss(sorter.permutation(scores), keys), scores),
    )


def test_a_networks_loss_has_a_second_derivative():
    scores, keys = torch.randn(2, 4).double().requires_grad_(), torch.rand(2, 4)
    sorter = DiffSort(2.0, sigmoid="cauchy")

    assert torch.autograd.gradgradcheck(lambda x: sorter.loss(x, keys), scores)


@pytest.mark.parametrize("network", ["odd_even", "bitonic"])
@pytest.mark.parametrize("n", [2, 4, 5, 6, 9, 19])
@pytest.mark.parametrize("channels_last", [False, True])
def test_the_objective_is_the_sum_of_its_two_terms(network, n, channels_last, monkeypatch):
    sorter = ErrorFreeSort(3.0, network=network)
    scores, keys = torch.randn(6, n).double().requires_grad_(), torch.randint(4, (6, n))
    items = torch.rand(6, n, 5, 6, 3).double()
    items = items.movedim(-1, 2) if channels_last else items

    def terms():
        return sorter.loss(scores, keys) + 7 * hard_loss(sorter.permutation(scores), keys, items)

    expected = value_and_gradients(terms, scores)
    monkeypatch.delattr(networks, "hard_loss")
    found = value_and_gradients(
        lambda: sorter.objective(scores, keys, items, hard_weight=7), scores
    )

    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    "unusual",
    [
        lambda scores, keys, items: (scores[None], keys[None], items[None]),
        lambda scores, keys, items: (scores.bfloat16(), keys, items),
        lambda scores, keys, items: (scores, keys.tolist(), items.double()),
        lambda scores, keys, items: (scores, keys.T.contiguous().T, items[..., 0]),
        lambda scores, keys, items: (scores[:1, :1], keys[:1, :1], items[:1, :1]),
        lambda scores, keys, items: (scores / torch.arange(4), keys, items),
        lambda scores, keys, items: (scores, keys.log(), items.requires_grad_()),
        lambda scores, keys, items: (scores, keys.log(), items),
    ],
)
def test_the_objective_takes_what_its_terms_take(unusual):
    sorter, leaf = ErrorFreeSort(10.0), torch.randn(3, 4, requires_grad=True)
    scores, keys, items = unusual(leaf, torch.randn(3, 4), torch.rand(3, 4, 2))
    terms = sorter.loss(scores, keys) + 0.1 * hard_loss(sorter.permutation(scores), keys, items)

    torch.testing.assert_close(sorter.objective(scores, keys, items), terms, equal_nan=True)


def test_the_objective_passes_a_gradient_to_items_that_want_one():
    sorter, keys = ErrorFreeSort(10.0), torch.randn(3, 4)
    scores, items = torch.randn(3, 4, requires_grad=True), torch.rand(3, 4, 2, requires_grad=True)
    term = 0.1 * hard_loss(sorter.permutation(scores), keys, items)

    torch.testing.assert_close(
        torch.autograd.grad(sorter.objective(scores, keys, items), items),
        torch.autograd.grad(term, items),
    )


@pytest.mark.parametrize(
    ("shape", "size", "stride"), [((32, 7, 8), 3, 2), ((1, 9, 9), 5, 2), ((3, 1, 4), 3, 1)]
)
def test_a_convolution_by_patches_is_the_convolution(shape, size, stride, monkeypatch):
    layer = PatchConv2d(shape[0], 8, size, stride)
    images = torch.randn(5, *shape, requires_grad=True)
    inputs = (images, layer.weight, layer.bias)

    def in_bfloat16():
        with torch.autocast("cpu", torch.bfloat16):
            return layer(images).float()

    plain, expected = value_and_gradients(lambda: layer(images), *inputs)
    monkeypatch.delattr(nn.Conv2d, "forward")
    ours, gradients = value_and_gradients(in_bfloat16, *inputs)

    for found, wanted in zip((ours, *gradients), (plain, *expected), strict=True):
        assert (found - wanted).norm() < 0.02 * wanted.norm()


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("in_place", [False, True])
def test_dropout_is_fair_and_its_gradient_has_the_same_mask(dtype, in_place):
    x = torch.ones(200, 1000, dtype=dtype, requires_grad=True)
    thin = dropout.thinned_relu_ if in_place else dropout.thinned
    first, second = (thin(x * 1, dropout.draw_mask(0.1)) for _ in range(2))
    (grad,) = torch.autograd.grad(first, x, torch.ones_like(x))
    dropped, again = first == 0, second == 0
    together = [dropped & again, dropped & dropped.roll(1, 0), dropped & dropped.roll(1, 1)]

    assert torch.equal(grad, first)
    assert dropped.float().mean() == pytest.approx(0.1, abs=0.003)
    assert [float(both.float().mean()) for both in together] == pytest.approx([0.01] * 3, abs=1e-3)


@pytest.mark.parametrize(("n", "dtype"), [(5, torch.float64), (100, torch.float32)])
def test_the_encoder_layer_is_pytorchs_given_the_same_masks(n, dtype, monkeypatch):
    """Here dropout keeps every element, which leaves its four rescalings to be compared."""
    ours = EncoderLayer(16, 8, 32, 0.25).to(dtype)
    plain = copy.deepcopy(ours)
    for layer in (plain.dropout, plain.dropout1, plain.dropout2):
        layer.forward = lambda x: x / 0.75
    plain.self_attn.dropout = 0.0
    nn.utils.parametrize.register_parametrization(plain.self_attn.out_proj, "weight", Scaled())
    monkeypatch.setattr(dropout, "draw_mask", lambda rate: (0, 0, 0))
    x = torch.randn(3, n, 16, dtype=dtype, requires_grad=True)

    torch.testing.assert_close(
        value_and_gradients(lambda: ours(x), x),
        value_and_gradients(lambda: nn.TransformerEncoderLayer.forward(plain, x), x),
    )


class Scaled(nn.Module):
    def forward(self, weight):
        return weight / 0.75


def test_the_encoder_layer_is_as_noisy_as_pytorchs():
    layer, x = EncoderLayer(16, 8, 64, 0.3), torch.randn(1, 3, 16).expand(4000, -1, -1)
    ours, plain = layer(x), nn.TransformerEncoderLayer.forward(layer, x)

    torch.testing.assert_close(ours.mean(0), plain.mean(0), rtol=0, atol=0.04)
    assert ours.var(0).mean().item() == pytest.approx(plain.var(0).mean().item(), rel=0.03)


@pytest.mark.parametrize("name", ["cnn", "transformer"])
def test_under_autocast_scores_keep_single_precision(name):
    scorer = build_scorer(name, (3, 10, 10), family="fragments")
    with torch.autocast("cpu", torch.bfloat16):
        scores = scorer(torch.rand(20, 9, 3, 10, 10))

    assert scores.dtype == torch.float32
    assert len(scores.unique()) > 175


def test_a_hook_on_the_scores_runs_once_when_the_graph_is_kept():
    scores, keys = torch.randn(3, 4, requires_grad=True), torch.rand(3, 4)
    (expected,) = torch.autograd.grad(DiffSort(10.0).loss(scores, keys), scores)
    reversed_ = scores * 1
    reversed_.register_hook(torch.neg)

    (grad,) = torch.autograd.grad(DiffSort(10.0).loss(reversed_, keys), scores, create_graph=True)

    torch.testing.assert_close(grad, -expected)


def test_the_encoder_layer_heeds_changes_to_its_parts():
    hooked, quiet, x = (
        EncoderLayer(16, 8, 32, 0.5),
        EncoderLayer(16, 8, 32, 0.5),
        torch.rand(2, 3, 16),
    )
    seen = []
    hooked.linear2.register_forward_hook(lambda *_: seen.append("linear2"))
    for part in quiet.children():
        part.eval()

    hooked(x)

    assert seen == ["linear2"]
    assert torch.equal(quiet(x), quiet(x))
