"""LapSum: its definition against root finding, and its kernels against its definition."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import laplace
from torch.testing import assert_close

from sortcore import LapSum
from sortcore.lap_sum import LapSumKernel


def cdf(u):
    return np.where(u < 0, np.exp(np.minimum(u, 0)) / 2, 1 - np.exp(-np.maximum(u, 0)) / 2)


def inverse(x, temperature, level):
    if level in (0, len(x)):
        return np.inf if level else -np.inf

    def excess(b):
        # The whole part apart, or a level in a wide gap would be lost to rounding.
        tails = np.exp(-abs(b - x) / temperature) / 2
        return ((x <= b).sum() - level) + np.where(x <= b, -tails, tails).sum()

    return brentq(excess, x.min() - 50 * temperature, x.max() + 50 * temperature, xtol=1e-14)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    st.lists(
        st.tuples(st.integers(-3, 3) | st.floats(-3, 3), st.integers(0, 4)), min_size=2, max_size=9
    ),
    st.sampled_from([0.05, 0.3, 1.0, 20.0]),
)
def test_every_result_agrees_with_root_finding(items, temperature):
    x, keys = np.array(items, float).T.copy()
    n, k, sorter, scores = len(x), len(x) // 2, LapSum(temperature), torch.from_numpy(x)
    edges = np.array([inverse(x, temperature, level) for level in range(n + 1)])
    matrix = np.diff(cdf((edges - x[:, None]) / temperature))

    def check(result, expected):
        np.testing.assert_allclose(result, expected, rtol=1e-8, atol=1e-8)

    check(sorter.rank(scores), laplace.cdf(x[:, None], x, temperature).sum(1) + 0.5)
    check(sorter.sort(scores), [inverse(x, temperature, j + 0.5) for j in range(n)])
    check(sorter.topk_weights(scores, k), laplace.sf(edges[n - k], x, temperature))
    check(sorter.permutation(scores), matrix)
    place = keys.argsort(kind="stable").argsort()
    stretches = {
        "any": ((keys < keys[:, None]).sum(1), (keys <= keys[:, None]).sum(1)),
        "stable": (place, place + 1),
    }
    for ties, (first, stop) in stretches.items():
        u, v = (edges[first] - x) / temperature, (edges[stop] - x) / temperature
        weights = np.where(u > 0, cdf(-u) - cdf(-v), cdf(v) - cdf(u))
        check(sorter.loss(scores, torch.from_numpy(keys), ties=ties), -np.log(weights).mean())


def with_gradient(function, x):
    x = x.detach().requires_grad_()
    result = function(x)
    weights = torch.arange(result.numel(), dtype=x.dtype).cos().reshape(result.shape)
    return result, torch.autograd.grad(result, x, weights)[0]


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("is_masked", [False, True])
@pytest.mark.parametrize(("n", "temperature"), [(2, 1.0), (7, 1e-3), (70, 0.1), (33, 50.0)])
def test_the_kernels_match_the_definition(n, temperature, is_masked, dtype):
    normal = torch.randn(4, n, dtype=dtype)
    x, keys = torch.cat([normal, normal**5, normal.round(), 0 * normal]), torch.randint(n, (16, n))
    mask = torch.rand(16, n) < torch.rand(16, 1) if is_masked else None
    tolerance = dict.fromkeys(["rtol", "atol"], 1e-4 if dtype == torch.float32 else 1e-8)
    kernels = [
        LapSumKernel(output, temperature, mask, k)
        for output, k in [("sort", 0), ("rank", 0), ("topk_weights", n // 2)]
    ]
    kernels += [
        LapSumKernel("loss", temperature, mask, 0, keys, ties) for ties in ("any", "stable")
    ]
    for kernel in kernels:
        assert_close(with_gradient(kernel, x), with_gradient(kernel.definition, x), **tolerance)


@pytest.mark.parametrize("traced", [False, True])
def test_a_far_off_item_keeps_its_gradient(traced):
    def loss(x):
        return LapSum(1.0).loss(x, torch.tensor([2, 0, 1]))

    x = torch.tensor([-1e6, 0.0, 1.0])
    gradient = torch.func.grad(loss)(x) if traced else with_gradient(loss, x)[1]

    assert loss(x) > 1e5
    assert gradient[0] < -0.3


@pytest.mark.parametrize("traced", [False, True])
def test_an_outlier_or_an_offset_does_not_round_the_others_away(traced):
    x, sorter = torch.tensor([[0.25, 0.0, 0.5]]), LapSum(0.1)
    rank, loss = (torch.vmap(call) if traced else call for call in (sorter.rank, sorter.loss))
    keys = torch.tensor([[3, 1, 2]])

    assert_close(rank(torch.cat([x, torch.tensor([[-3e38]])], 1))[:, :3], rank(x) + 1)
    assert_close(loss(torch.full((1, 3), 1e30), keys), loss(torch.zeros(1, 3), keys))


def test_second_derivatives_match_finite_differences():
    sorter, x = LapSum(0.7), torch.randn(1, 4, dtype=torch.float64, requires_grad=True)

    def everything(x):
        loss = sorter.loss(x, torch.tensor([[1, 0, 1, 2]]))
        return sorter.rank(x) + sorter.sort(x) + sorter.topk_weights(x, 1) + loss

    assert torch.autograd.gradgradcheck(everything, x, fast_mode=True)


def test_a_retained_graph_gives_its_gradient_again():
    x = torch.randn(3, 9, requires_grad=True)
    first = LapSum(0.1).rank(x)[:, 0].sum()

    assert_close(torch.autograd.grad(first, x, retain_graph=True), torch.autograd.grad(first, x))


def test_a_million_items_need_no_matrix():
    n, sorter = 10**6, LapSum(0.01)
    x = torch.randn(n, requires_grad=True)
    sorter.loss(x, torch.rand(n)).backward()

    assert x.grad.isfinite().all()
    assert sorter.rank(x).double().mean().item() == pytest.approx((n + 1) / 2, rel=1e-7)
    assert sorter.topk_weights(x, 1000).sum().item() == pytest.approx(1000, rel=1e-5)
