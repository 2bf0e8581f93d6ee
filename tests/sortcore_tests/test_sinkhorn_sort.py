"""SinkhornSort against the textbook loop, and the inputs that are hard for its solver."""

import pytest
import torch
from torch.testing import assert_close

from sortcore import SinkhornSort


def textbook_plan(x, epsilon, iterations):
    points = torch.sigmoid((x - x.mean(-1, keepdim=True)) / x.std(-1, correction=0, keepdim=True))
    grid = torch.linspace(0, 1, x.shape[-1], dtype=x.dtype)
    logits = -((points[..., None] - grid) ** 2) / epsilon
    for _ in range(iterations):
        logits = logits.log_softmax(-2).log_softmax(-1)
    return logits.exp()


@pytest.mark.parametrize(("n", "epsilon"), [(3, 0.2), (7, 0.05), (24, 0.005)])
def test_plan_and_gradient_are_those_of_the_converged_loop(n, epsilon):
    x = torch.randn(3, n, dtype=torch.float64, requires_grad=True)
    weights = torch.randn(3, n, n, dtype=torch.float64)
    plans = SinkhornSort(epsilon).permutation(x), textbook_plan(x, epsilon, 1500)

    assert_close(*plans)
    assert_close(*(torch.autograd.grad(plan, x, weights)[0] for plan in plans))


@pytest.mark.parametrize("epsilon", [100, 0.1, 0.005, 1e-4, 1e-6, 1e-9, 1e-30])
def test_default_iterations_converge_on_clusters_ties_and_outliers(epsilon):
    for n in (2, 3, 9, 40):
        normal = torch.randn(6, n, dtype=torch.float64)
        clusters = [normal.round() + noise * normal for noise in (0, 1e-8, 1e-3)]
        x = torch.cat([normal, normal.exp() ** 5, 1 / normal, 0 * normal, *clusters])
        plan = SinkhornSort(epsilon).permutation(x)

        assert_close(plan.sum(1), torch.ones_like(x), rtol=0, atol=1e-10)
        assert_close(plan.sum(2), torch.ones_like(x), rtol=0, atol=1e-10)


def test_max_iterations_bounds_the_work():
    x = torch.randn(4, 16, dtype=torch.float64)
    plans = [SinkhornSort(0.005, max_iterations=bound).permutation(x) for bound in (1, 2, 6, 10**9)]
    errors = [(plan.sum(1) - 1).abs().max() for plan in plans]

    assert errors[0] > errors[1] > errors[2] == errors[3]


def test_what_the_backward_pass_keeps_does_not_grow_with_the_iterations():
    def saved_numbers(max_iterations):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x: sizes.append(x.numel()), id):
            SinkhornSort(0.005, max_iterations=max_iterations).permutation(x)
        return sum(sizes)

    x = torch.randn(4, 32, requires_grad=True)

    assert saved_numbers(1) == saved_numbers(50) < 1.5 * 4 * 32 * 32


@pytest.mark.parametrize(("scale", "offset"), [(1e-4, 0), (1, 1e6), (1e300, 0)])
def test_scale_and_offset_change_nothing(scale, offset):
    x = torch.randn(3, 6, dtype=torch.float64)

    assert_close(SinkhornSort(0.005).rank(x * scale + offset), SinkhornSort(0.005).rank(x))


@pytest.mark.parametrize("value", [0.0, 0.1, 3e38])
def test_a_constant_list_is_uniform_with_a_finite_gradient(value):
    x = torch.full((7,), value, requires_grad=True)
    plan = SinkhornSort(0.005).permutation(x)
    plan[0, 0].backward()

    assert_close(plan, torch.full((7, 7), 1 / 7))
    assert x.grad.isfinite().all()


@pytest.mark.parametrize("epsilon", [1e-3, 1e-12])
def test_ties_share_their_ranks(epsilon):
    ranks = SinkhornSort(epsilon).rank(torch.tensor([1.0, 1.0, 0.0]))

    assert_close(ranks, torch.tensor([2.5, 2.5, 1.0]))


def test_second_derivatives_match_finite_differences():
    x = torch.randn(2, 5, dtype=torch.float64, requires_grad=True)

    assert torch.autograd.gradcheck(SinkhornSort(0.03).permutation, x, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(SinkhornSort(0.03).permutation, x)


def test_func_hessian_is_that_of_the_converged_loop():
    x = torch.randn(4, dtype=torch.float64)
    ours = torch.func.jacrev(torch.func.grad(lambda x: SinkhornSort(0.1).permutation(x)[0, 1]))(x)

    assert_close(
        ours, torch.autograd.functional.hessian(lambda x: textbook_plan(x, 0.1, 200)[0, 1], x)
    )


def test_forward_mode_is_an_error_and_not_zeros():
    x = torch.randn(4)

    with pytest.raises(NotImplementedError, match="jvp"):
        torch.func.jvp(SinkhornSort(0.005).rank, (x,), (x,))


def test_a_confident_mistake_has_the_same_gradient_in_float32_as_in_float64():
    scores, keys = torch.tensor([0.0, 1.0, 2.0]), torch.tensor([1, 0, 2])
    single, double = (
        torch.func.grad(SinkhornSort(0.007).loss)(x, keys) for x in (scores, scores.double())
    )

    assert double.abs().max() > 0.1
    assert_close(single, double.float())
