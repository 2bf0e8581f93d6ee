"""The warning for calls that would take minutes."""

import pytest
import torch

from sortcore import (
    DiffSort,
    ErrorFreeSort,
    SinkhornSort,
)
from sortcore._runtime import advice

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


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
