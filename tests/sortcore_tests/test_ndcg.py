"""NDCG against scikit-learn's, and the loss that softens it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score
from torch.testing import assert_close

from sortcore import ErrorFreeSort, FastSort, LapSum, ndcg, ndcg_loss

ITEMS = st.tuples(st.integers(-2, 2) | st.floats(-9, 9), st.integers(0, 4) | st.floats(0.1, 3))


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(ITEMS, min_size=2, max_size=14), st.none() | st.integers(1, 16))
def test_ndcg_is_scikit_learns(items, k):
    scores, relevance = np.array(items, float).T.copy()
    expected = ndcg_score([2**relevance - 1], [scores], k=k)

    assert ndcg(torch.from_numpy(scores), relevance, k).item() == pytest.approx(expected, abs=1e-9)


def test_odd_lists():
    assert ndcg([0.2, 0.1], [0, 0]) == 0
    assert ndcg([0.2], [3]) == ndcg([torch.inf, 0.1], [5000, 4000]) == 1
    scores = torch.tensor([[torch.nan, 1], [0, 1], [0, 1]])
    relevance = torch.tensor([[0, 1], [torch.nan, 1], [0, 1]])
    assert ndcg(scores, relevance).isnan().tolist() == [True, True, False]
    assert all(ndcg_loss(scores[row], relevance[row]).isnan() for row in (0, 1))


@pytest.mark.parametrize("call", [ndcg, ndcg_loss])
def test_mistakes_are_named(call):
    with pytest.raises(ValueError, match=r"relevance.*-1"):
        call([0.1, 0.2], [1, -1])
    with pytest.raises(ValueError, match=r"^k "):
        call([0.1, 0.2], [1, 0], 0)
    assert call([0.1, 0.2], [1, -1], mask=torch.tensor([True, False])).isfinite()


@pytest.mark.parametrize("sorter", [LapSum(1e-6), FastSort(1e-6), ErrorFreeSort()], ids=repr)
def test_the_sharp_loss_is_one_less_ndcg_and_a_pull(sorter):
    scores, relevance, mask = torch.randn(9, 30), torch.randint(3, (9, 30)), torch.rand(9, 30) < 0.5
    options = {"k": 3, "dim": 0, "mask": mask}
    is_counted = (relevance * mask).any(0)
    losses = ndcg_loss(scores, relevance, sorter=sorter, reduction="none", **options)
    pulls = losses - (1 - ndcg(scores, relevance, **options)) * is_counted

    assert_close(losses, ndcg_loss(scores, relevance, reduction="none", **options))
    assert -1e-6 < pulls.min() < 0.01 < pulls.max() < 0.5


def test_the_loss_lifts_a_relevant_item_from_far_down_and_ignores_a_list_without_order():
    scores = torch.linspace(0, 1000, 200).repeat(3, 1).requires_grad_()
    relevance = torch.stack([torch.arange(200) == 100, torch.zeros(200), torch.ones(200)])
    ndcg_loss(scores, relevance).backward()

    assert scores.grad[0].argmin() == 100
    assert scores.grad[1:].eq(0).all()


def test_both_compile_and_vmap():
    scores, relevance = torch.randn(2, 3, 12), torch.randint(3, (2, 3, 12))

    def both(scores, relevance):
        return ndcg(scores, relevance).mean() + ndcg_loss(scores, relevance)

    expected = both(scores, relevance)
    assert_close(torch.vmap(both)(scores, relevance).mean(), expected)
    assert_close(torch.compile(both, fullgraph=True, backend="eager")(scores, relevance), expected)
