"""Spearman's correlation and loss, the top-k loss, and the trimmed mean."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sortcore import (
    SORTERS,
    FastSort,
    spearman,
    spearman_loss,
    topk_loss,
    trimmed_mean,
)

SHARP = FastSort(1e-9)
# Each takes (scores, targets) of one shape, so that they can share tests.
CALLS = {
    "spearman": spearman,
    "spearman_loss": spearman_loss,
    "topk_loss": lambda x, y, dim=-1, **rest: topk_loss(
        x, (0 * y).sum(dim).long(), dim=dim, **rest
    ),
    "trimmed_mean": lambda x, y, **rest: trimmed_mean(x, 1, **rest),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


def mean_ranks(x):
    return [(x < value).sum().item() + ((x == value).sum().item() + 1) / 2 for value in x]


def test_sharp_spearman_is_the_correlation_of_mean_ranks():
    scores, targets = (3 * torch.randn(20, 12)).round(), torch.randint(4, (20, 12))
    pairs = zip(scores, targets, strict=True)
    expected = [np.corrcoef(mean_ranks(a), mean_ranks(b))[0, 1] for a, b in pairs]

    assert_close(spearman(scores, targets, sorter=SHARP), torch.tensor(expected).float())


@pytest.mark.parametrize("name", SORTERS)
def test_spearman_against_constant_targets_is_zero(name):
    scores = torch.randn(5, requires_grad=True)
    correlation = spearman(scores, torch.ones(5), sorter=SORTERS[name]())
    correlation.backward()

    assert correlation == 0
    assert scores.grad.eq(0).all()


@pytest.mark.parametrize("name", SORTERS)
@pytest.mark.parametrize("n", [1, 5, 23])
def test_spearman_of_constant_scores_is_zero_with_a_finite_gradient(name, n):
    scores = torch.full((n,), 0.1, requires_grad=True)
    correlation = spearman(scores, torch.arange(n), sorter=SORTERS[name]())
    correlation.backward()

    assert correlation == 0
    assert scores.grad.isfinite().all()


def test_spearman_loss_is_one_less_the_correlation_and_a_pull():
    scores = torch.tensor([[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]])
    targets = torch.tensor([[5, 6, 7], [5, 6, 7]])

    right, reversed_ = spearman_loss(scores, targets, sorter=SHARP, reduction="none")

    assert right == 0
    assert reversed_.item() == pytest.approx(2 + 0.1 * (2 + 0 + 2) / 3, abs=0.02)


def test_with_tied_targets_spearman_loss_prefers_a_right_order_to_none():
    x = torch.arange(100.0)
    losses = [spearman_loss(scores, x >= 95) for scores in ((x >= 95).float(), x, 0 * x, -x)]

    assert losses[0] < 1e-6
    assert losses == sorted(losses)


@pytest.mark.parametrize("name", ["spearman", "topk_loss"])
def test_an_exact_value_keeps_its_gradient_under_vmap_and_forward_mode(name):
    def call(x):
        return CALLS[name](x, torch.tensor([3.0, 0, 1, 2]))

    x = torch.tensor([[1.0, 2, 0.9, 0.5]], requires_grad=True)
    (expected,) = torch.autograd.grad(call(x[0]), x)

    assert_close(torch.autograd.grad(torch.vmap(call)(x).sum(), x)[0], expected)
    assert_close(torch.func.jacfwd(call)(x[0].detach()), expected[0])


def test_spearman_loss_moves_equal_scores_towards_the_targets():
    gradient = torch.func.grad(spearman_loss)(torch.zeros(3), torch.tensor([1.0, 9.0, 4.0]))

    assert_close(gradient / gradient[0].abs(), torch.tensor([1.0, -1.0, 0.0]))


def test_a_nan_target_gives_nan():
    targets = torch.tensor([[1.0, torch.nan, 2.0], [1.0, 2.0, 3.0]])

    assert spearman(torch.randn(2, 3), targets).isnan().tolist() == [True, False]


@pytest.mark.parametrize(("k", "expected"), [(1, (3 + 1) / 2), (2, (2 + 0) / 2), (4, 0)])
def test_the_logistic_topk_loss_counts_the_places_short_of_k(k, expected):
    scores = torch.tensor([[0.0, 3.0, 2.0, 1.0], [0.0, 3.0, 2.0, 1.0]])

    assert topk_loss(scores, torch.tensor([0, 2]), k, sorter=SHARP, squash="logistic") == expected


def test_topk_loss_ranks_the_squashed_scores():
    # The logistic gives 1/2 and 3/4, so the true class's rank is 1.5 + 1/8.
    loss = topk_loss(
        torch.tensor([1.0, 3.0]).log(), torch.tensor(0), sorter=FastSort(1), squash="logistic"
    )

    assert loss.item() == pytest.approx(0.625)


def test_trimmed_mean_goes_from_exact_to_the_plain_mean():
    x = torch.tensor([2.0, 100.0, 1.0, 3.0, 50.0])

    assert trimmed_mean(x, 2, sorter=SHARP) == 2
    assert_close(trimmed_mean(x, 2, sorter=FastSort(1e9)), x.mean())
    assert_close(trimmed_mean(x, 0), x.mean())


def test_trimming_an_infinite_loss_leaves_the_rest_finite():
    x = torch.tensor([2.0, torch.inf, 1.0], requires_grad=True)
    mean = trimmed_mean(x, 1, sorter=SHARP)
    mean.backward()

    assert mean == 1.5
    assert x.grad.tolist() == [0.5, 0, 0.5]


def test_trimming_all_real_items_gives_nan():
    mask = torch.tensor([[True, False, False], [True, True, False]])

    assert trimmed_mean(torch.ones(2, 3), 1, mask=mask).isnan().tolist() == [True, False]


@each_call
def test_padding_changes_nothing_and_gets_no_gradient(call):
    scores, targets = torch.randn(6), torch.tensor([3.0, 1, 1, 1, 2, 1])
    mask = torch.tensor([True, False, True, True, True, False])
    padded = scores.masked_fill(~mask, torch.nan).requires_grad_()
    alone = scores[mask].requires_grad_()
    results = call(padded, targets, mask=mask), call(alone, targets[mask])
    sum(results).backward()

    assert_close(*results)
    assert_close(padded.grad[mask], alone.grad)
    assert padded.grad[~mask].eq(0).all()


@each_call
def test_any_dim_holds_the_lists(call):
    scores, targets = torch.randn(2, 2, 5, 3)

    assert_close(call(scores, targets, dim=1), call(scores.mT, targets.mT))


@each_call
def test_nan_scores_give_nan(call):
    assert call(torch.tensor([0.0, torch.nan, 1.0]), torch.arange(3)).isnan()


@each_call
def test_an_empty_batch_adds_nothing(call):
    scores = torch.zeros(0, 4, requires_grad=True)
    total = call(scores, scores.detach()).sum()
    total.backward()

    assert total == 0


@each_call
def test_half_precision_is_computed_in_float32(call):
    scores, targets = torch.randn(2, 3, 600).bfloat16()
    result = call(scores, targets)

    assert_close(result, call(scores.float(), targets.float()).to(result.dtype))


@each_call
@pytest.mark.parametrize("name", ["FastSort", "NeuralSort", "SinkhornSort"])
def test_gradients_match_finite_differences(call, name):
    scores, targets = torch.randn(2, 2, 5, dtype=torch.float64)

    assert torch.autograd.gradcheck(
        lambda x: call(x, targets, sorter=SORTERS[name]()), scores.requires_grad_()
    )


@each_call
def test_compile_and_vmap_give_the_eager_result(call):
    scores, targets = torch.randn(2, 3, 5)
    compiled = torch.compile(call, fullgraph=True, backend="aot_eager")

    assert_close(compiled(scores, targets), call(scores, targets))
    assert_close(torch.vmap(call)(scores, targets).mean(), call(scores, targets).mean())


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: spearman(x, x[0]), ValueError, "targets"),
        (lambda x: spearman(x, x, sorter=FastSort), TypeError, "^sorter"),
        (lambda x: topk_loss(x, torch.tensor([0, 3])), ValueError, "labels.*2.*3"),
        (lambda x: topk_loss(x, torch.tensor([-1, 0])), ValueError, "labels.*-1"),
        (lambda x: topk_loss(x, torch.tensor([0.0, 1.0])), ValueError, "labels.*float32"),
        (lambda x: topk_loss(x, torch.tensor([0])), ValueError, r"labels.*\(1,\)"),
        (lambda x: topk_loss(x, torch.tensor([0, 1]), 4), ValueError, "^k .*1.*3"),
        (lambda x: trimmed_mean(x, 3), ValueError, "trim.*0.*2"),
        (lambda x: trimmed_mean(x, 0.1), ValueError, "trim.*0.1"),
        (lambda x: trimmed_mean(x[:, :0], 0), ValueError, r"\(2, 0\)"),
    ],
)
def test_a_mistake_is_named(call, error, message):
    with pytest.raises(error, match=message):
        call(torch.randn(2, 3))


@pytest.mark.parametrize("offset", [0, -1000, 1e5])
@pytest.mark.parametrize("sorter", [None, FastSort(1.0), SORTERS["LapSum"]()], ids=repr)
def test_topk_loss_tells_large_logits_apart_at_any_offset(sorter, offset):
    logits = (torch.tensor([20.0, 28, 36, 44, 52]) + offset).requires_grad_()
    losses = torch.stack([topk_loss(logits, label, sorter=sorter) for label in range(5)])

    assert losses[4] < 0.02
    assert losses.diff().lt(0).all()
    assert torch.autograd.grad(losses[0], logits)[0][0] < 0


def test_topk_loss_bears_infinite_logits():
    logits = torch.tensor([-torch.inf, 0.0, torch.inf], requires_grad=True)
    losses = torch.stack([topk_loss(logits, label) for label in range(3)])

    assert losses.diff().lt(0).all()
    assert torch.autograd.grad(losses.sum(), logits)[0].isfinite().all()
