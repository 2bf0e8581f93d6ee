"""What a caller does with its tensors after a call must never change a gradient in silence."""

import pytest
import torch
from torch.testing import assert_close

from sortcore import DiffSort, ErrorFreeSort, FastSort, LapSum, SoftSort, ndcg

CALLS = {
    "LapSum.loss": lambda x, keys, mask, items: LapSum().loss(x, keys),
    "DiffSort.loss": lambda x, keys, mask, items: DiffSort(10.0).loss(x, keys),
    "objective": lambda x, keys, mask, items: ErrorFreeSort(10.0).objective(x, keys, items),
    "masked": lambda x, keys, mask, items: FastSort(1.0).rank(x, mask=mask)[:, 0].sum(),
    "adapting": lambda x, keys, mask, items: LapSum().rank(x, mask=mask)[:, 0].sum(),
}


def inputs():
    mask = torch.arange(5) < torch.tensor([[3], [4]])
    return torch.randn(2, 5, requires_grad=True), torch.randn(2, 5), mask, torch.randn(2, 5, 3)


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_a_later_pass_refuses_tensors_that_were_edited(call, create_graph):
    x, keys, mask, items = inputs()
    loss = call(x, keys, mask, items)
    torch.autograd.grad(loss, x, retain_graph=True)
    keys.neg_(), mask.fill_(True), items.neg_()

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        torch.autograd.grad(loss, x, create_graph=create_graph)


def test_scores_that_the_gradient_needs_may_not_be_edited():
    scores = inputs()[0] * 1
    ranks = DiffSort(10.0).rank(scores)
    scores.neg_()

    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        ranks[:, 0].sum().backward()


def test_grouped_scores_may_be_edited_since_the_sorter_got_a_copy():
    x, groups = torch.randn(5, requires_grad=True), torch.tensor([0, 1, 0, 1, 0])
    expected = torch.autograd.grad(SoftSort().rank(x, groups=groups)[0], x)
    ranks = SoftSort().rank(scores := x * 1, groups=groups)
    scores.neg_()

    assert_close(torch.autograd.grad(ranks[0], x), expected)


def test_keys_may_come_from_inference_mode():
    x, keys, _, _ = inputs()
    with torch.inference_mode():
        frozen = keys.clone()

    assert_close(*(torch.autograd.grad(LapSum().loss(x, own), x) for own in (frozen, keys)))


@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64])
def test_groups_take_unsigned_grades(dtype):
    x, grades, groups = torch.randn(5), torch.tensor([0, 1, 2, 0, 1]), [0, 0, 1, 1, 1]

    assert_close(ndcg(x, grades.to(dtype), groups=groups), ndcg(x, grades, groups=groups))
