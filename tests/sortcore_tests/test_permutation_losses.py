"""The soft and hard losses, and the two accuracies."""

import math

import pytest
import torch
from torch.testing import assert_close

from sortcore import DiffSort, ErrorFreeSort, acc_em, acc_ew, hard_loss, soft_loss


def test_soft_loss_is_the_mean_cross_entropy_against_the_stable_order():
    matrix = torch.tensor([[0.8, 0.2], [0.2, 0.8]])
    assert soft_loss(matrix, [5, 5], ties="stable").item() == pytest.approx(-math.log(0.8))
    assert soft_loss(matrix, torch.tensor([6, 5])).item() == pytest.approx(-math.log(0.2))


def test_soft_loss_bears_rounding_past_one():
    assert soft_loss(torch.eye(2) * (1 + 1e-6), torch.arange(2)) == 0


def test_error_free_trains_through_the_soft_network():
    scores, keys = torch.randn(4, 6), torch.randn(4, 6)
    expected = soft_loss(DiffSort(3.0).permutation(scores), keys)
    assert_close(ErrorFreeSort(3.0).loss(scores, keys), expected)
    assert_close(ErrorFreeSort(3.0).loss(scores.T, keys.T, dim=0), expected)


@pytest.mark.parametrize(
    ("block", "sizes"),
    [(4, [2]), (4, [4]), (4, [5]), (4, [4, 2]), (4, [4, 5]), (4, [4, 4, 3]), (2, [2, 3]), (9, [7])],
)
def test_hard_loss_has_the_value_of_sorting_each_block_alone(block, sizes):
    n = sum(sizes)
    scores, keys, items = torch.randn(6, n), torch.randint(4, (6, n)), torch.randn(6, n, 2, 3)
    lists, expected = torch.arange(6)[:, None], 0
    parts = [tensor.split(sizes, dim=1) for tensor in (scores, keys, items)]
    for own_scores, own_keys, own in zip(*parts, strict=True):
        errors = own[lists, own_scores.argsort()] - own[lists, own_keys.argsort(stable=True)]
        expected += errors.square().mean()

    assert_close(
        hard_loss(ErrorFreeSort(10.0).permutation(scores), keys, items, block=block, ties="stable"),
        expected,
    )


def both_losses(scores, keys, items):
    matrices = DiffSort(10.0).permutation(scores), ErrorFreeSort(10.0).permutation(scores)
    return torch.stack([soft_loss(matrices[0], keys), hard_loss(matrices[1], keys, items)])


def test_a_nan_score_or_key_gives_nan_losses_and_no_error():
    clean, items = torch.randn(2, 6), torch.randn(2, 6, 3)
    spoiled = clean.clone()
    spoiled[1, 2] = math.nan
    assert both_losses(spoiled, clean, items).isnan().all()
    assert both_losses(clean, spoiled, items).isnan().all()


def test_losses_keep_float32_under_autocast_and_promote_bytes():
    scores, keys = torch.randn(2, 6), torch.randn(2, 6)
    pixels = torch.randint(256, (2, 6, 5), dtype=torch.uint8)
    with torch.autocast("cpu"):
        losses = both_losses(scores, keys, pixels)
    assert_close(losses, both_losses(scores, keys, pixels.float()))


def test_losses_work_under_vmap_and_compile():
    arguments = torch.randn(3, 2, 6), torch.randn(3, 2, 6), torch.randn(3, 2, 6, 4)
    expected = both_losses(*arguments)
    assert_close(torch.vmap(both_losses)(*arguments).mean(dim=0), expected)
    assert_close(torch.compile(both_losses, fullgraph=True, backend="eager")(*arguments), expected)


def test_mismatched_arguments_are_named():
    matrix, keys = torch.eye(3), torch.arange(3)
    with pytest.raises(ValueError, match=r"\(3, 3\) and \(2,\)"):
        soft_loss(matrix, keys[:2])
    with pytest.raises(ValueError, match="items"):
        hard_loss(matrix, keys, torch.ones(2, 3))
    with pytest.raises(ValueError, match="block"):
        hard_loss(matrix, keys, matrix, block=1)
    with pytest.raises(ValueError, match=r"keys.*\(3,\)"):
        acc_em(matrix, keys)


def test_accuracies_count_lists_and_positions():
    scores = torch.tensor([[0.1, 0.2, 0.3, 0.4], [0.2, 0.1, 0.3, 0.4]])
    keys = torch.tensor([[1, 5, 7, 9], [1, 5, 7, 9]])
    assert (acc_em(scores, keys), acc_ew(scores, keys)) == (0.5, 0.75)
    assert (acc_em(scores.T, keys.T, dim=0), acc_ew(scores.T, keys.T, dim=0)) == (0.5, 0.75)


def test_equal_keys_may_come_in_either_order_unless_strict():
    scores, keys = torch.tensor([0.2, 0.1, 0.3, 0.4]), torch.tensor([5, 5, 7, 9])
    assert (acc_em(scores, keys), acc_ew(scores, keys)) == (0, 0.5)
    assert (acc_em(scores, keys, strict=False), acc_ew(scores, keys, strict=False)) == (1, 1)


def test_a_list_with_a_nan_counts_as_wrong():
    scores, keys = torch.tensor([[0, 1, math.nan], [0, 1, 2]]), torch.arange(3).expand(2, 3)
    assert (acc_em(scores, keys), acc_ew(scores, keys)) == (0.5, 0.5)


def test_a_weight_that_rounds_to_one_causes_no_spike_in_the_gradient():
    # For one confidently wrong pair the true slope is 1.
    for gap in range(10, 27):
        scores = torch.tensor([gap, 0.0], requires_grad=True)
        DiffSort(1.0, sigmoid="logistic").loss(scores, torch.arange(2)).backward()
        assert 0.4 < scores.grad[0] < 1.5, gap
