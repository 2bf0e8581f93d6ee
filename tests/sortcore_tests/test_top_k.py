"""Choosing k of n: exact results, a k for each list, and the ways that need no order or matrix."""

import math

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close
from torch.utils._python_dispatch import TorchDispatchMode

from sortcore import SORTERS, ErrorFreeSort, FastSort, LapSum, NeuralSort, SoftSort
from sortcore._runtime.execution import without_cpu_kernels

SHAPES = {
    "normal": lambda x: x,
    "ties": lambda x: (2 * x).round(),
    "offset": lambda x: x + 1000,
    "heavy tails": lambda x: x**5,
    "skewed": lambda x: x.exp(),
    "outliers": lambda x: x + 1e9 * (x > 2.5) - 50 * (x < -2.8),
    "masked out": lambda x: x.masked_fill(x < 0.3, -1e9),
    "infinities": lambda x: x.masked_fill(x < -2.2, -math.inf),
    "sparse": lambda x: (x - 2).relu(),
    "periodic": lambda x: x + 5 * (torch.arange(x.shape[1]) % 2),
}
seeded = settings(max_examples=60, deadline=None, derandomize=True, database=None)


@st.composite
def lists(draw, lengths, batch=3):
    """Scores in float64, a mask or None, and a k from 0 to their length."""
    torch.manual_seed(draw(st.integers(0, 99)))
    n = draw(st.sampled_from(lengths))
    x = SHAPES[draw(st.sampled_from(list(SHAPES)))](torch.randn(batch, n, dtype=torch.float64))
    mask = torch.rand(batch, n) < 1.5 * torch.rand(batch, 1) if draw(st.booleans()) else None
    return x, mask, round(n * draw(st.sampled_from([0, 0.002, 0.1, 0.5, 0.9, 1])))


def with_gradients(function, *inputs):
    inputs = [x.detach().requires_grad_() for x in inputs]
    result = function(*inputs)
    weights = torch.arange(result.numel()).cos().reshape(result.shape).to(result.dtype)
    return result, *torch.autograd.grad(result, inputs, weights, materialize_grads=True)


def agree(found, expected, tolerance):
    for ours, right in zip(found, expected, strict=True):
        size = max(1, right.abs().max().item()) if right.numel() else 1
        assert_close(ours.double(), right.double(), rtol=0, atol=tolerance * size)


@seeded
@given(lists([1, 2, 5, 48, 300, 40_000]), st.sampled_from([None, 1e-4, 0.1, 30.0]), st.booleans())
def test_the_weights_are_those_of_the_definition(drawn, temperature, is_single):
    x, mask, k = drawn
    x = x.float() if is_single else x

    def weights(x):
        return LapSum(temperature).topk_weights(x, k, mask=mask)

    found = with_gradients(weights, x)
    with without_cpu_kernels():
        agree(found, with_gradients(weights, x), 2e-4 if is_single else 1e-7)
    real = x.shape[1] * torch.ones(3) if mask is None else mask.sum(1)
    assert_close(found[0].double().sum(1), real.double().clamp(max=k), rtol=1e-6, atol=1e-5)


@seeded
@given(lists([4, 5, 9, 70, 40_000]), st.sampled_from(["rank", "sort"]))
def test_standard_scores_are_those_of_the_definition(drawn, method):
    x, mask, _ = drawn

    def result(x):
        return getattr(LapSum(), method)(x.nan_to_num(neginf=-1e6), mask=mask)

    found = with_gradients(result, x)
    with without_cpu_kernels():
        agree(found, with_gradients(result, x), 1e-6)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_has_many_ties_and_is_measured_alike(dtype):
    x = torch.randn(1, 50_000).to(dtype)

    def weights(x):
        return LapSum().topk_weights(x, 500)

    found, exact = with_gradients(weights, x), weights(x.double())
    with without_cpu_kernels():
        expected = with_gradients(weights, x)

    assert found[0].dtype == dtype
    agree(found[:1], [exact], 4e-3)
    # Equal scores at the median share what the definition gives to one of them.
    by_value = x[0].float().unique(return_inverse=True)[1]
    agree(*([by_value.bincount(each[1][0].double())] for each in (found, expected)), 1e-2)
    assert_close(exact, weights(x.double() + 1e-7 * torch.randn(1, 50_000)), rtol=0, atol=1e-3)


def test_a_long_lists_order_changes_no_weight():
    x, order = torch.randn(100_000, dtype=torch.float64), torch.randperm(100_000)

    weights = LapSum().topk_weights(x, 777)

    assert_close(LapSum().topk_weights(x[order], 777), weights[order])
    assert_close(LapSum().topk_weights(x.sort().values, 777), weights.sort().values)


def test_a_threshold_that_the_sample_misses_is_still_found():
    from sortcore._lists.sampling_cpu import _places

    x = torch.randn(50_000, dtype=torch.float64)
    x[_places(50_000)] += 6

    found = LapSum(0.01).topk_weights(x, 20_000)

    with without_cpu_kernels():
        assert_close(found, LapSum(0.01).topk_weights(x, 20_000))


@seeded
@given(lists([1, 2, 7, 40]), st.sampled_from([None, 1e-3, 0.3, 30.0]), st.booleans())
def test_items_are_mixed_as_the_matrix_mixes_them(drawn, temperature, has_kernels):
    (x, mask, k), sorter = drawn, LapSum(temperature)
    items = torch.randn(*x.shape, 3, dtype=torch.float64)

    def by_matrix(x, items):
        real = items if mask is None else items * mask[..., None]
        return (sorter.permutation(x, descending=True, mask=mask).mT @ real)[:, :k]

    def top(x, items):
        return sorter.topk(x, k, items, mask=mask)

    with torch.enable_grad() if has_kernels else without_cpu_kernels():
        agree(with_gradients(top, x, items), with_gradients(by_matrix, x, items), 1e-6)


def test_a_hundred_thousand_items_are_reordered_without_a_matrix():
    x = torch.randn(100_000, requires_grad=True)

    ordered = LapSum(1e-3).reorder(x, x[:, None])[:, 0]
    ordered.sum().backward()

    assert_close(ordered, x.sort().values, rtol=0, atol=0.01)
    assert_close(x.grad, torch.ones_like(x), rtol=0, atol=1e-3)


@seeded
@given(
    lists([2, 3, 9, 150]),
    st.sampled_from([None, 1e-3, 1.0, 100.0]),
    st.sampled_from(["any", "stable"]),
    st.sampled_from([1, 3, 1000]),
)
def test_neuralsorts_loss_is_that_of_its_definition(drawn, temperature, ties, levels):
    x, mask, _ = drawn
    keys = torch.randint(levels, x.shape)

    def losses(x):
        return NeuralSort(temperature).loss(x, keys, mask=mask, ties=ties, reduction="none")

    found = with_gradients(losses, x)
    with without_cpu_kernels():
        agree(found, with_gradients(losses, x), 1e-7)


@pytest.mark.parametrize("name", SORTERS)
@pytest.mark.parametrize("sharpness", [None, 0.5])
def test_a_hard_sorter_has_exact_results_and_its_soft_gradient(name, sharpness):
    hard, soft, exact = (
        SORTERS[name](sharpness, hard=True),
        SORTERS[name](sharpness),
        ErrorFreeSort(),
    )
    x, mask = torch.randn(4, 6).round(decimals=1), torch.rand(4, 6) < 0.8
    x[0, :3], x[1, 0], items = 0.5, -math.inf, torch.randn(4, 6, 2)
    calls = [
        lambda sorter, x: sorter.sort(x, mask=mask).nan_to_num(neginf=-9),
        lambda sorter, x: sorter.rank(x, descending=True, mask=mask),
        lambda sorter, x: sorter.topk_weights(x, 2),
        lambda sorter, x: sorter.topk_weights(x, torch.tensor([2, 0, 6, 3]), mask=mask),
        lambda sorter, x: sorter.topk(x, 2, items, mask=mask),
        lambda sorter, x: sorter.topk(x, 3),
    ]
    calls += [lambda sorter, x: sorter.permutation(x, mask=mask)] * soft.has_permutation

    for call in calls:
        result, gradient = with_gradients(lambda x, call=call: call(hard, x), x)
        assert torch.equal(result, call(exact, x))
        assert_close(gradient, with_gradients(lambda x, call=call: call(soft, x), x)[1])
    assert hard.loss(x[2:], x[:2]) == soft.loss(x[2:], x[:2])


@pytest.mark.parametrize("name", SORTERS)
def test_each_list_may_have_its_own_k(name):
    sorter, x, ks = SORTERS[name](), torch.randn(5, 4), torch.tensor([2, 0, 5, 2])
    mask, ids = torch.rand(5, 4) < 0.8, torch.arange(4).repeat(5)
    each = [sorter.topk_weights(x[:, i], int(k), mask=mask[:, i]) for i, k in enumerate(ks)]

    assert_close(sorter.topk_weights(x, ks, dim=0, mask=mask), torch.stack(each, 1))
    grouped = sorter.topk_weights(x.flatten(), ks, mask=mask.flatten(), groups=ids)
    assert_close(grouped.view(5, 4), torch.stack(each, 1))
    assert_close(torch.vmap(sorter.topk_weights)(x.T, ks), sorter.topk_weights(x.T, ks))


@pytest.mark.parametrize("sorter", [LapSum(), LapSum(0.4), FastSort(), FastSort(0.7)], ids=repr)
def test_a_fractional_k_is_met_and_can_be_learned(sorter):
    x, k = (
        torch.randn(3, 6, dtype=torch.float64),
        torch.tensor([0.3, 2.5, 5.9], dtype=torch.float64),
    )

    fixed = sorter.topk_weights(x, k)

    assert_close(fixed.sum(1), k)
    assert_close(fixed[1], sorter.topk_weights(x[1], 2.5))
    assert_close(fixed, sorter.topk_weights(x, k.requires_grad_()))
    assert torch.autograd.gradcheck(sorter.topk_weights, (x.requires_grad_(), k))
    assert type(sorter)(hard=True).topk_weights([1.0, 3.0, 2.0], 1.25).tolist() == [0, 1, 0.25]


@pytest.mark.parametrize(
    ("sorter", "k", "message"),
    [
        (NeuralSort(), 1.5, "LapSum and FastSort take a fractional k"),
        (LapSum(), torch.tensor([1.0, 4.5]), "from 0 to 4, but is 4.5"),
        (LapSum(), math.nan, "from 0 to 4"),
        (LapSum(), torch.ones(3), r"shape \(2,\)"),
        (LapSum(), True, "integer"),
    ],
)
def test_a_bad_k_is_named(sorter, k, message):
    with pytest.raises(ValueError, match=message):
        sorter.topk_weights(torch.randn(2, 4), k)


ROUTES = {
    "weights": lambda x, mask: LapSum().topk_weights(x, 2),
    "a k each": lambda x, mask: LapSum(hard=True).topk_weights(x, mask.sum(-1) / 2, mask=mask),
    "Fast Sort": lambda x, mask: FastSort(1.0).topk_weights(x, mask.sum(-1) / 2),
    "items": lambda x, mask: LapSum(0.5).topk(x, 2, torch.stack([x.sin(), x], -1), mask=mask),
    "NeuralSort": lambda x, mask: NeuralSort(1.0).loss(x, x.cos(), mask=mask, reduction="none"),
    "SoftSort": lambda x, mask: SoftSort(1.0).rank(x, mask=mask),
}


@pytest.mark.parametrize("route", ROUTES.values(), ids=ROUTES)
def test_it_compiles_and_maps(route):
    x, mask = torch.randn(3, 6), torch.rand(3, 6) < 0.8
    expected = with_gradients(lambda x: route(x, mask), x)
    torch.compiler.reset()

    for call in (torch.compile(route, fullgraph=True, backend="aot_eager"), torch.vmap(route)):
        agree(with_gradients(lambda x, call=call: call(x, mask), x), expected, 1e-5)


class Operators(TorchDispatchMode):
    """Counts those that would launch a kernel. On the device `meta`, waiting for one raises."""

    count = 0

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        self.count += not operator.is_view
        return operator(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("call", "most"),
    [
        (lambda x, mask: LapSum(0.1).topk_weights(x, 3), 72),
        (lambda x, mask: LapSum().topk_weights(x, 3, mask=mask), 200),
        (lambda x, mask: NeuralSort(1.0).loss(x, x, mask=mask), 160),
        (lambda x, mask: NeuralSort().loss(x, x, mask=mask), 270),
        (lambda x, mask: SoftSort().loss(x, x, mask=mask), 260),
        (lambda x, mask: SoftSort(1.0).permutation(x, mask=mask), 60),
    ],
)
def test_a_gpu_gets_few_operators_and_is_never_waited_for(call, most):
    def count(batch, n):
        x = torch.empty(batch, n, device="meta")
        with Operators() as operators:
            call(x, x > 0)
        return operators.count

    assert count(2, 9) == count(60, 800) <= most


@pytest.mark.parametrize("length", [2, 10, 63, 64, 5000])
def test_a_short_list_in_a_wide_batch_gets_the_weights_that_it_gets_alone(length):
    x = torch.randn(2, 16_384, generator=torch.Generator().manual_seed(0))
    mask = torch.arange(16_384) < torch.tensor([[16_384], [length]])

    weights = LapSum(0.1).topk_weights(x, 1, mask=mask)

    assert_close(weights[1, :length], LapSum(0.1).topk_weights(x[1, :length], 1))


@pytest.mark.parametrize("k", [3.5, math.inf, torch.tensor([5, 2])])
@pytest.mark.parametrize("kind", [LapSum, FastSort])
def test_a_group_shorter_than_its_k_is_chosen_whole(kind, k):
    weights = kind().topk_weights(torch.arange(5.0), k, groups=torch.tensor([0, 0, 0, 1, 1]))

    assert_close(weights, torch.ones(5))


@pytest.mark.parametrize("kind", [NeuralSort, SoftSort])
def test_one_long_list_among_many_short_ones_costs_no_matrix_for_each(kind):
    x = torch.randn(4000, 2000, generator=torch.Generator().manual_seed(0))  # Those take 64 GB.
    mask = torch.arange(2000) < torch.tensor([2000] + [10] * 3999)[:, None]

    assert_close(kind(1.0).rank(x, mask=mask)[1:, :10], kind(1.0).rank(x[1:, :10]))
    assert kind(1.0).loss(x, x.round(), mask=mask).isfinite()


@pytest.mark.parametrize(
    "scores", [[0, 1, torch.finfo().min, 2], [1e5, 1e5 + 0.25, 1e5 - 0.5, 1e5]]
)
def test_a_learned_temperature_mixes_items_as_a_fixed_one_does(scores):
    x, items = torch.tensor(scores), torch.arange(4.0)
    learned = LapSum(torch.tensor(0.3, requires_grad=True))

    assert_close(learned.reorder(x, items), LapSum(0.3).reorder(x, items))


def test_mixtures_of_a_list_with_nan_send_no_gradient():
    x = torch.tensor([0, 1, math.nan, 2], requires_grad=True)

    LapSum().reorder(x, torch.arange(4.0)).backward(torch.arange(4.0))

    assert x.grad.eq(0).all()


@pytest.mark.parametrize("name", SORTERS)
def test_a_hard_sorter_tells_infinities_from_the_largest_floats_and_from_padding(name):
    sorter, least = SORTERS[name](hard=True), torch.finfo().min
    x = torch.tensor([0, least, -math.inf, math.inf, -least, 0])
    mask = torch.tensor([False, True, True, True, True, False])

    assert sorter.rank(x, mask=mask).tolist() == [5, 2, 1, 4, 3, 6]
    assert sorter.topk_weights(x, 3, mask=mask).tolist() == [0, 1, 0, 1, 1, 0]
    assert sorter.topk_weights(x, 4, mask=mask).tolist() == mask.tolist()


@pytest.mark.parametrize("ties", ["any", "stable"])
def test_a_masked_matrix_loss_has_its_derivative_in_forward_mode(ties):
    x = torch.tensor([0.3, 0.1, 0.2, 0, 0], dtype=torch.float64, requires_grad=True)
    keys, mask = torch.tensor([0, 1, 1, 3, 4]), torch.arange(5) < 4

    def loss(scores):
        return SoftSort(0.5).loss(scores, keys, mask=mask, ties=ties)

    assert torch.autograd.gradcheck(loss, x, check_forward_ad=True)
