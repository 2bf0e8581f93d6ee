"""The encoder's CPU kernels compute what PyTorch's operators do with the same dropout mask."""

import pytest
import torch

from sortcore.scorers.kernels import attention, feedforward
from sortcore.scorers.kernels.dropout import draw_mask, thinned


@pytest.fixture(params=[1, 2])
def _threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield
    torch.set_num_threads(before)


def derivatives(function, inputs, *, second=False):
    value = function(*inputs)
    weights = torch.randn(value.shape, generator=torch.Generator().manual_seed(1)).to(value.dtype)
    grads = torch.autograd.grad(value, inputs, weights, create_graph=second)
    if second:
        penalty = sum(grad.square().sum() for grad in grads)
        grads = torch.autograd.grad(penalty, inputs, materialize_grads=True)
    return value, *grads


def assert_near(found, expected, share):
    for ours, plain in zip(found, expected, strict=True):
        assert (ours - plain).norm() <= share * plain.norm()


def in_double(inputs):
    return [x.detach().double().requires_grad_() for x in inputs]


def attention_and_its_definition():
    mask = draw_mask(0.3)

    def plain(queries, keys, values):
        return values @ thinned((keys.mT @ queries).softmax(dim=1), mask)

    return lambda *inputs: attention.attend(*inputs, mask), plain


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize(("size", "n"), [(2, 100), (2, 112), (8, 65)])
@pytest.mark.parametrize("spread", [0.1, 1.0, 10.0])
def test_attention_has_the_value_and_gradients_of_its_definition(size, n, spread, monkeypatch):
    inputs = [(spread * torch.randn(160, size, n)).requires_grad_() for _ in range(3)]
    ours, plain = attention_and_its_definition()
    monkeypatch.delattr(attention, "_plain")

    assert_near(derivatives(ours, inputs), derivatives(plain, in_double(inputs)), 1e-4)


def test_attention_has_second_derivatives():
    inputs = [torch.randn(3, 2, 100, requires_grad=True) for _ in range(3)]
    ours, plain = attention_and_its_definition()

    assert_near(*(derivatives(each, inputs, second=True) for each in (ours, plain)), 1e-5)


@pytest.mark.parametrize("spoiled", range(3))
def test_a_nan_in_attention_reaches_its_own_head_and_no_other(spoiled):
    inputs = torch.randn(3, 4, 2, 100)
    inputs[spoiled, 1, 0, 7] = torch.nan

    mixed = attention.attend(*inputs, draw_mask(0.1))

    assert mixed.isnan().flatten(1).any(dim=1).tolist() == [False, True, False, False]


def block_and_its_definition():
    mask = draw_mask(0.3)

    def ours(x, inner, bias, outer, offset):
        with torch.autocast("cpu", torch.bfloat16):
            return feedforward.feed_forward(x, (inner, bias), (outer, offset), mask)

    def plain(x, inner, bias, outer, offset):
        return thinned((x @ inner.T + bias).relu(), mask) @ outer.T + offset

    return ours, plain


def block_inputs(tokens, units):
    """They are exact in bfloat16, so that both sides switch the same units off."""
    shapes = [(tokens, 16), (units, 16), (units,), (16, units), (16,)]
    return [torch.randn(shape).bfloat16().float().requires_grad_() for shape in shapes]


@pytest.mark.usefixtures("_threads")
@pytest.mark.parametrize(("tokens", "units"), [(1, 4), (37, 50), (900, 2048)])
def test_the_feed_forward_block_has_the_value_and_gradients_of_its_definition(
    tokens, units, monkeypatch
):
    inputs = block_inputs(tokens, units)
    ours, plain = block_and_its_definition()
    monkeypatch.delattr(feedforward, "_plain")

    assert_near(derivatives(ours, inputs), derivatives(plain, in_double(inputs)), 0.01)


def test_the_feed_forward_block_has_second_derivatives_with_frozen_weights():
    x, inner, bias, outer, offset = block_inputs(37, 50)
    found, expected = (
        derivatives(
            lambda x, outer, block=block: block(x, inner.detach(), bias, outer, offset),
            [x, outer],
            second=True,
        )
        for block in block_and_its_definition()
    )

    assert_near(found, expected, 0.02)


@pytest.mark.parametrize("nan", [torch.nan, -torch.nan])
def test_the_feed_forward_block_does_not_hide_a_nan(nan):
    x, inner, bias, outer, offset = block_inputs(37, 50)
    ours, _ = block_and_its_definition()

    assert ours(x, inner, bias.index_fill(0, torch.tensor(3), nan), outer, offset).isnan().any()
