"""standardize=True: the same results, and the same training, at every scale."""

import pytest
import torch
from torch.testing import assert_close

from sortcore import SORTERS, ErrorFreeSort, FastSort, LapSum, spearman, spearman_loss
from sortcore.contract.checks import CHECKS
from sortcore.contract.subject import Subject


@pytest.mark.parametrize("name", SORTERS)
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e3, 1e6), (1e200, 0)])
def test_scale_and_offset_move_the_values_and_nothing_else(name, scale, offset):
    sorter, (x, keys) = SORTERS[name](standardize=True), torch.randn(2, 3, 7).double()
    moved = x * scale + offset

    assert_close(sorter.rank(moved), sorter.rank(x))
    assert_close(sorter.topk_weights(moved, 2), sorter.topk_weights(x, 2))
    assert_close(sorter.loss(moved, keys), sorter.loss(x, keys))
    assert_close((sorter.sort(moved) - offset) / scale, sorter.sort(x))


@pytest.mark.parametrize("name", ["LapSum", "FastSort", "DiffSort"])
@pytest.mark.parametrize(
    "check",
    [
        "single_items_and_empty_batches_work",
        "padding_changes_nothing_and_gets_no_gradient",
        "ties_and_extreme_scales_stay_finite",
        "infinities_go_to_the_ends",
        "a_nan_spoils_its_own_list_only",
        "gradients_match_finite_differences",
        "other_derivatives_are_right_or_refused",
        "vmap_and_func_grad_work",
    ],
)
def test_the_contract_still_holds(name, check):
    CHECKS[check](Subject(SORTERS[name](standardize=True)))


def test_fast_sort_has_a_strength_of_four_over_n():
    x = torch.randn(3, 50).double()
    standard = (x - x.mean(1, keepdim=True)) / x.std(1, correction=0, keepdim=True)

    assert_close(FastSort(standardize=True).rank(x), FastSort(4 / 50).rank(standard))


def test_error_free_stays_exact():
    x = torch.tensor([1e38, 1, 0, 1 + 1e-7, torch.inf, -3], requires_grad=True)
    sorter = ErrorFreeSort(standardize=True)
    sorter.sort(x)[1].backward()

    assert torch.equal(sorter.sort(x), x.sort().values)
    assert sorter.rank(x).tolist() == [5, 3, 2, 4, 6, 1]
    assert x.grad.sum().item() == pytest.approx(1, abs=0.2)


def test_a_constant_list_keeps_its_value_and_can_start_to_learn():
    x, sorter = torch.full((4,), 0.1, requires_grad=True), LapSum(standardize=True)
    sorter.loss(x, torch.arange(4)).backward()

    assert torch.equal(sorter.sort(x), x)
    assert x.grad[0] > 0 > x.grad[3]


@pytest.mark.parametrize("name", SORTERS)
@pytest.mark.parametrize(("n", "scale"), [(3, 1e3), (40, 1e-3)])
def test_the_default_setting_trains(name, n, scale):
    sorter, weights = SORTERS[name](standardize=True), torch.randn(4).mul(0.3).requires_grad_()
    optimizer, truth = torch.optim.Adam([weights], lr=0.05), torch.tensor([1.0, -2, 0.5, 0])
    for items in torch.randn(50, 120 // n, n, 4):
        optimizer.zero_grad()
        sorter.loss(scale * items @ weights, items @ truth).backward()
        optimizer.step()
    unseen = torch.randn(500, 4)

    assert spearman(unseen @ weights, unseen @ truth, sorter=FastSort(1e-9)) > 0.95


def test_a_mask_may_be_reused_before_the_backward_pass():
    x, mask = torch.randn(2, 5, requires_grad=True), torch.arange(5) < torch.tensor([[3], [4]])
    first, second = (LapSum(standardize=True).rank(x, mask=mask)[:, 0].sum() for _ in range(2))
    expected = torch.autograd.grad(first, x)
    mask.fill_(True)

    assert_close(torch.autograd.grad(second, x), expected)


def test_a_pair_has_a_gradient():
    x = torch.tensor([1.0, 0.0], requires_grad=True)
    spearman_loss(x, torch.arange(2), sorter=LapSum(1.0, standardize=True)).backward()

    assert x.grad[0] > 0.1
