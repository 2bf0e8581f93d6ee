"""Metrics against SciPy's and scikit-learn's, their soft forms, and the input that people pass."""

import copy
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr
from sklearn.metrics import average_precision_score, ndcg_score, recall_score
from torch.testing import assert_close

import sortcore
from sortcore import FastSort, LapSum, average_precision, ndcg, recall, reciprocal_rank, spearman

ITEMS = st.tuples(st.integers(-2, 2) | st.floats(-9, 9), st.integers(0, 3))
OF_RELEVANCE = {
    "ndcg": partial(ndcg, k=4, gain="linear"),
    "recall": partial(recall, k=4),
    "average_precision": average_precision,
    "reciprocal_rank": reciprocal_rank,
}
each_metric = pytest.mark.parametrize("metric", OF_RELEVANCE.values(), ids=OF_RELEVANCE)


@settings(max_examples=100, deadline=None, derandomize=True, database=None)
@given(st.lists(ITEMS, min_size=2, max_size=14))
def test_the_exact_metrics_are_those_of_scipy_and_scikit_learn(items):
    scores, grades = np.array(items, float).T.copy()
    assume(np.ptp(scores) and np.ptp(grades))
    relevant, order = grades > 0, np.lexsort((grades > 0, -scores))
    expected = {
        spearman: spearmanr(scores, grades).statistic,
        OF_RELEVANCE["ndcg"]: ndcg_score([grades], [scores], k=4),
        average_precision: average_precision_score(relevant, scores),
        reciprocal_rank: 1 / (1 + relevant[order].argmax()),
    }
    if len(set(scores)) == len(scores):
        expected[OF_RELEVANCE["recall"]] = recall_score(relevant, order.argsort() < 4)

    for metric, value in expected.items():
        assert metric(scores, grades).item() == pytest.approx(value, abs=1e-9)


def test_equal_scores_earn_the_recall_of_chance():
    assert recall(torch.zeros(8), torch.tensor([1, 1, 0, 0, 0, 0, 0, 0]), k=2) == 0.25


def test_spearman_is_exact_and_still_has_a_gradient():
    x, targets = (
        torch.tensor([0.01, 0.02, 0.03, 0.9], requires_grad=True),
        torch.tensor([1, 0, 2, 3]),
    )

    assert spearman(x, x) == 1
    assert_close(spearman(x, targets), torch.tensor(0.8))
    soft = spearman(x, targets, sorter=LapSum())
    assert_close(*(torch.autograd.grad(value, x) for value in (spearman(x, targets), soft)))


@each_metric
@pytest.mark.parametrize("sorter", [None, LapSum(1e-7), FastSort(1e-7)], ids=repr)
def test_a_sharp_sorter_and_ragged_lists_give_each_lists_exact_value(metric, sorter):
    scores, grades = torch.randn(9, 12, dtype=torch.float64), torch.randint(-3, 3, (9, 12)).relu()
    mask = torch.arange(12) < torch.arange(1, 10)[:, None]
    expected = torch.stack(
        [metric(s[m], g[m]) for s, g, m in zip(scores, grades, mask, strict=True)]
    )

    padded = scores.masked_fill(~mask, torch.nan)
    assert_close(metric(padded, grades, sorter=sorter, mask=mask), expected)
    ids = mask.nonzero()[:, 0]
    assert_close(metric(scores[mask], grades[mask], sorter=sorter, groups=ids), expected)


@each_metric
def test_given_a_sorter_a_metric_trains(metric):
    features, weights = torch.randn(64, 20, 4), torch.tensor([0.0, 1, 0, 0], requires_grad=True)
    grades, optimizer = (features[..., 0] > 1.2).long(), torch.optim.Adam([weights], lr=0.1)
    best = metric(features[..., 0], grades).mean()
    assert metric(features @ weights, grades).mean() < 0.6 * best

    for _ in range(60):
        optimizer.zero_grad()
        (-metric(features @ weights, grades, sorter=LapSum(0.5)).mean()).backward()
        optimizer.step()

    assert metric(features @ weights, grades).mean() > 0.97 * best


@pytest.mark.parametrize(
    "call",
    [
        *(LapSum().loss, spearman, sortcore.spearman_loss, sortcore.ndcg_loss, sortcore.acc_em),
        *OF_RELEVANCE.values(),
    ],
)
def test_a_column_of_scores_is_refused_unless_its_lists_are_meant_to_be_short(call):
    scores, targets = torch.randn(64, 1), torch.rand(64, 1)

    with pytest.raises(ValueError, match="flatten"):
        call(scores, targets)
    assert call(scores, targets, mask=torch.tensor(True)).isfinite().all()
    assert call(scores[:, 0], targets[:, 0], groups=torch.arange(64)).isfinite().all()


def test_columns_of_a_data_frame_are_read_by_place():
    frame = pd.DataFrame({"x": [3.0, 1, 2, 5], "y": [1, 0, 1, 0], "id": [7, 7, 9, 9]}, [8, 3, 1, 0])

    assert FastSort(0.1).rank(frame.x, groups=frame.id).tolist() == [2, 1, 1, 2]
    assert reciprocal_rank(frame.x, frame.y, groups=frame.id, mask=frame.x > 0).tolist() == [1, 0.5]


@pytest.mark.parametrize("name", sortcore.SORTERS)
def test_a_learned_setting_survives_copying_and_gets_a_gradient_from_lists_of_one(name):
    logarithm, x, ids = torch.zeros((), requires_grad=True), torch.randn(3), torch.arange(3)
    sorter = sortcore.SORTERS[name](logarithm.exp())

    assert_close(copy.deepcopy(sorter).rank(x), sorter.rank(x))
    for result in (
        sorter.loss(x, x, groups=ids),
        sorter.rank(x, groups=ids),
        sorter.topk_weights(x, 3),
    ):
        assert torch.autograd.grad(result.sum(), logarithm, retain_graph=True) == (0,)
