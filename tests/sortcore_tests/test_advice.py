"""The warnings for calls that run but disappoint."""

import pytest
import torch

from sortcore import (
    DiffSort,
    ErrorFreeSort,
    LapSum,
    SinkhornSort,
    ndcg_loss,
    spearman,
    spearman_loss,
)
from sortcore._runtime import advice

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def test_a_network_too_soft_for_its_list_says_so_once_at_the_callers_line():
    sorter, x = DiffSort(), torch.randn(1000)
    with pytest.warns(UserWarning, match="DiffSort.*LapSum") as caught:
        sorter.quantile(x, 0.95)
    sorter.rank(torch.randn(2100))

    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    "sorter", [DiffSort(1e4), DiffSort(standardize=True), ErrorFreeSort(), LapSum()], ids=repr
)
def test_a_sorter_that_does_sort_the_list_is_silent(sorter):
    x = torch.randn(1000)

    assert sorter.quantile(x, 0.95).item() == pytest.approx(x.quantile(0.95).item(), abs=0.15)


@pytest.mark.parametrize(
    ("call", "n"),
    [
        (ErrorFreeSort().rank, 100_000),
        (ErrorFreeSort().sort, 100_000),
        (SinkhornSort().rank, 6000),
    ],
)
def test_a_call_that_would_take_minutes_says_so_before_it_starts(call, n):
    with pytest.raises(UserWarning, match=r"minutes.*LapSum"):
        call(torch.randn(n))


def test_a_slow_loss_says_so_too(monkeypatch):
    monkeypatch.setattr(advice, "_PATIENCE_SECONDS", 1e-4)
    with pytest.raises(UserWarning, match="minutes"):
        DiffSort().loss(*torch.randn(2, 200))


@pytest.mark.parametrize("loss", [spearman, spearman_loss, ndcg_loss])
def test_training_through_exact_ranks_of_a_long_list_is_advised_against(loss):
    x, targets = torch.randn(256), torch.rand(256)
    loss(x, targets, sorter=ErrorFreeSort())  # only measuring
    with pytest.warns(UserWarning, match="ErrorFreeSort.*standardize=True"):
        loss(x.requires_grad_(), targets, sorter=ErrorFreeSort())
