"""Equal keys and equal scores, in every loss and metric."""

import itertools

import pytest
import torch
from torch.testing import assert_close

import sortcore
from sortcore import (
    SORTERS,
    DiffSort,
    ErrorFreeSort,
    FastSort,
    acc_em,
    acc_ew,
    hard_loss,
    soft_loss,
)

KEYS = torch.tensor([0, 0, 0, 1])
RIGHT, WRONG = torch.tensor([2.0, 1, 0, 3]), torch.tensor([0.0, 1, 3, 2])


def test_the_stable_rule_gives_the_papers_losses():
    def both(sorter):
        return [sorter.loss(x, KEYS, ties="stable").item() for x in (RIGHT, WRONG)]

    assert both(ErrorFreeSort(10.0)) == pytest.approx([1.24, 1.06], abs=0.005)
    assert both(FastSort(1.0)) == [2.0, 0.5]


@pytest.mark.parametrize("name", SORTERS)
def test_without_ties_the_two_rules_are_one_loss(name):
    x, keys, sorter = torch.randn(5, 7, requires_grad=True), torch.rand(5, 7), SORTERS[name]()
    losses = [sorter.loss(x, keys, ties=ties) for ties in ("any", "stable")]

    assert_close(*losses)
    assert_close(*(torch.autograd.grad(loss, x) for loss in losses))


@pytest.mark.parametrize("name", SORTERS)
def test_equal_keys_give_no_gradient_in_a_padded_list(name):
    x, mask = torch.randn(2, 6, requires_grad=True), torch.arange(6) < torch.tensor([[4], [5]])
    loss = SORTERS[name]().loss(x, (~mask).long(), mask=mask)

    assert loss == 0
    assert torch.autograd.grad(loss, x)[0].eq(0).all()


@pytest.mark.parametrize("name", ["NeuralSort", "SinkhornSort", "FastSort", "LapSum", "SoftSort"])
def test_the_order_in_which_items_are_given_does_not_matter(name):
    x, keys, order = torch.randn(4, 9).double(), torch.randint(3, (4, 9)), torch.randperm(9)
    sorter = SORTERS[name]()

    assert_close(sorter.loss(x[:, order], keys[:, order]), sorter.loss(x, keys))


def test_the_matrix_losses_accept_any_order_of_equal_keys():
    sorter, items = ErrorFreeSort(), torch.randn(4, 3)
    right, wrong = sorter.permutation(RIGHT), sorter.permutation(WRONG)

    assert soft_loss(right, KEYS) == hard_loss(right, KEYS, items) == 0
    assert min(soft_loss(wrong, KEYS), hard_loss(wrong, KEYS, items)) > 0
    assert sorter.objective(RIGHT, KEYS, items) < sorter.objective(WRONG, KEYS, items)


@pytest.mark.parametrize("ties", ["any", "stable"])
def test_the_fused_losses_treat_ties_as_their_definitions_do(ties):
    x, keys = torch.randn(9, 6).double().requires_grad_(), torch.randint(3, (9, 6))
    keys[0], items = 1, torch.randn(9, 6, 2).double()
    fused = ErrorFreeSort(10.0).objective(x, keys, items, hard_weight=2, ties=ties)
    plain = soft_loss(DiffSort(10.0).permutation(x), keys, ties=ties)
    plain = plain + 2 * hard_loss(ErrorFreeSort(10.0).permutation(x), keys, items, ties=ties)

    assert_close(fused, plain)
    assert_close(torch.autograd.grad(fused, x), torch.autograd.grad(plain, x))


def test_an_unknown_rule_is_named():
    with pytest.raises(ValueError, match=r"ties.*any, stable"):
        FastSort().loss(RIGHT, KEYS, ties="average")


@pytest.mark.parametrize("accuracy", [acc_em, acc_ew])
def test_equal_scores_get_the_mean_over_every_way_of_ordering_them(accuracy):
    nudges = torch.tensor(list(itertools.permutations(range(5)))) / 10
    for scores, keys in torch.randint(3, (30, 2, 5)):
        expected = accuracy(scores + nudges, keys.expand(120, 5), strict=False)
        assert_close(accuracy(scores, keys, strict=False), expected)
    for keys in (torch.arange(4), -torch.arange(4)):
        chance = 1 / 24 if accuracy is acc_em else 1 / 4
        assert accuracy(torch.zeros(4), keys, strict=False) == pytest.approx(chance)


@pytest.mark.parametrize("strict", [True, False])
def test_accuracies_leave_padding_out(strict):
    scores = torch.tensor([[0.1, torch.nan, 0.3, 0.2], [9, 0.2, 0.1, 0.3], [3, 2, 1, 0]])
    keys = torch.tensor([[1, 9, 3, 2], [0, 1, 2, 3], [0, 1, 2, 3]])
    mask = torch.tensor([[1, 0, 1, 1], [0, 1, 1, 1], [0, 0, 0, 0]]).bool()

    assert acc_em(scores, keys, mask=mask, strict=strict) == 1 / 2
    assert acc_ew(scores, keys, mask=mask, strict=strict) == pytest.approx(4 / 6)


@pytest.mark.parametrize(
    "large",
    [[1.8e9 + 3, 1.8e9 + 2, 1.8e9 + 1], torch.tensor([3, 2, 1]) + 2**40],
    ids=["floats", "int64"],
)
def test_numbers_that_float32_would_merge_are_kept_apart(large):
    x, small = torch.tensor([0.3, 0.2, 0.1]), [3, 2, 1]
    for kind in SORTERS.values():
        assert_close(kind().loss(x, large), kind().loss(x, small))
        assert_close(kind().rank(large), kind().rank(small), rtol=0, atol=1e-2)
    matrix = ErrorFreeSort().permutation(x)
    assert (
        soft_loss(matrix, large, ties="stable") == hard_loss(matrix, large, x, ties="stable") == 0
    )
    assert acc_em(x, large) == acc_em(large, x) == sortcore.ndcg(large, small) == 1
    assert_close(sortcore.spearman(x, large), torch.tensor(1.0))
    assert FastSort().rank(x, groups=large).tolist() == [1, 1, 1]


def test_lap_sum_keeps_keys_apart_that_float64_would_merge():
    x, keys = torch.randn(4), torch.tensor([3, 1, 2, 0])

    assert_close(sortcore.LapSum().loss(x, keys + 2**60), sortcore.LapSum().loss(x, keys))
