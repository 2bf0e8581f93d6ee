"""With default arguments, every loss is of order 1, trains, and takes a reduction."""

import pytest
import torch
from torch.testing import assert_close

import sortcore
from sortcore import SORTERS, ErrorFreeSort, LapSum, NeuralSort, ndcg_loss, spearman_loss, topk_loss


class Cubed(NeuralSort):
    def batch_loss(self, scores, keys):
        return (scores - keys).abs().pow(3).mean()


def topk_of_best(scores, keys, mask=None, **options):
    labels = (keys if mask is None else keys.where(mask, -1)).argmax(-1)
    return topk_loss(scores, labels, mask=mask, **options)


FUNCTIONS = {"spearman": spearman_loss, "ndcg": ndcg_loss, "topk": topk_of_best}
METHODS = {f"{name}{a}": sorter(*a).loss for name, sorter in SORTERS.items() for a in [(), (0.5,)]}
LOSSES = FUNCTIONS | METHODS | {"own": Cubed(1.0).loss}


@pytest.mark.parametrize("loss", LOSSES.values(), ids=LOSSES)
def test_the_reductions_agree_with_each_list_alone(loss):
    x, keys = torch.randn(4, 6, requires_grad=True), torch.randint(4, (4, 6))
    mask = torch.arange(6) < torch.tensor([[6], [0], [4], [4]])
    alone = torch.stack([loss(x[i, mask[i]], keys[i, mask[i]]) for i in (0, 2, 3)])
    each, weights = loss(x, keys, mask=mask, reduction="none"), torch.tensor([1.0, 2, -3])

    assert each[1] == 0
    assert_close(each[[0, 2, 3]], alone)
    assert_close(*(torch.autograd.grad(y @ weights, x) for y in (each[[0, 2, 3]], alone)))
    assert_close(loss(x, keys, mask=mask, reduction="sum"), alone.sum())
    assert_close(loss(x, keys, mask=mask), alone.mean())
    with pytest.raises(ValueError, match="reduction must be one of mean, sum, none"):
        loss(x, keys, reduction="avg")


@pytest.mark.parametrize("loss", [spearman_loss, ndcg_loss, LapSum().loss, NeuralSort(1.0).loss])
def test_a_nan_spoils_only_its_own_lists_loss(loss):
    x, groups = torch.tensor([1, 2, torch.nan, 4, 5, 6]), torch.tensor([7, 3, 7, 3, 7, 3])
    each = loss(x, torch.arange(6), groups=groups, reduction="none")

    assert each.isnan().tolist() == [False, True]


def test_the_papers_losses_take_a_reduction():
    x, keys, items = torch.randn(3, 5), torch.randn(3, 5), torch.randn(3, 5, 2)
    for loss in (
        lambda *a, **k: sortcore.soft_loss(LapSum(1.0).permutation(a[0]), a[1], **k),
        lambda *a, **k: sortcore.hard_loss(ErrorFreeSort().permutation(a[0]), *a[1:], **k),
        ErrorFreeSort(3.0).objective,
    ):
        alone = torch.stack([loss(*one) for one in zip(x, keys, items, strict=True)])

        assert_close(loss(x, keys, items, reduction="none"), alone)
        assert_close(loss(x, keys, items, reduction="sum"), alone.sum())


@pytest.mark.parametrize("loss", FUNCTIONS.values(), ids=FUNCTIONS)
@pytest.mark.parametrize("n", [5, 100, 10_000])
def test_chance_costs_about_one_and_a_perfect_answer_nearly_nothing(loss, n):
    x = torch.randn(max(1000 // n, 4), n)
    keys = (4 * torch.linspace(0, 1, n) ** 2).expand_as(x)

    assert 0.25 < loss(x, keys) < 1.5
    for scale in (1e-4, 1e4):
        assert loss(scale * torch.arange(n).expand_as(x), keys) < 0.01


def test_spearman_loss_has_a_finite_gradient_in_half_precision():
    x = torch.randn(1024).half().requires_grad_()
    spearman_loss(x, torch.randn(1024)).backward()

    assert 0 < x.grad.abs().max() < 1


def test_a_huge_group_weighs_as_much_as_a_small_one():
    groups = torch.cat([torch.zeros(5000), torch.arange(1, 11).repeat(10)])
    each = spearman_loss(*torch.randn(2, 5100), groups=groups, reduction="none")

    assert each[0] < 2 * each[1:].mean()


def test_sgd_trains_spearman_loss_at_any_length():
    for n in (16, 4096):
        weights, truth = torch.randn(4, requires_grad=True), torch.tensor([1.0, -2, 0.5, 0])
        optimizer = torch.optim.SGD([weights], lr=1)
        for items in torch.randn(60, n, 4):
            optimizer.zero_grad()
            spearman_loss(items @ weights, items @ truth).backward()
            optimizer.step()

        assert torch.cosine_similarity(weights, truth, 0) > 0.98


@pytest.mark.parametrize("others", [0, 1])
def test_a_class_that_is_far_ahead_of_a_thousand_costs_nothing(others):
    scores = others * torch.randn(1000)
    scores[7] = 10

    assert topk_loss(scores, 7) == 0


@pytest.mark.parametrize("loss", [ndcg_loss, topk_of_best])
@pytest.mark.parametrize("place", [10, 500, 999])
def test_training_brings_a_relevant_item_up_from_anywhere(loss, place):
    x = torch.randn(1000).sort(descending=True).values.requires_grad_()
    relevance, optimizer = torch.arange(1000) == place, torch.optim.SGD([x], lr=1)
    for _ in range(100):
        optimizer.zero_grad()
        loss(x, relevance.long()).backward()
        optimizer.step()

    assert x.argmax() == place


@pytest.mark.parametrize("loss", [LapSum().loss, spearman_loss])
@pytest.mark.parametrize("rest", [[], [3.0]])
def test_a_close_pair_has_no_huge_gradient(loss, rest):
    for gap in (1e-2, 1e-4, 1e-6):
        x = torch.tensor([0.5 + gap, 0.5, *rest], requires_grad=True)
        loss(x, torch.arange(len(x))).backward()

        assert 0 < x.grad[0] < 10


@pytest.mark.parametrize("metric", [sortcore.average_precision, sortcore.reciprocal_rank])
def test_a_soft_metric_gives_equal_scores_no_credit_but_a_gradient(metric):
    x, relevance = torch.zeros(50, requires_grad=True), torch.arange(50) % 2
    value = metric(x, relevance, sorter=LapSum())
    value.backward()

    assert value < 0.6
    assert x.grad[1] > 0 > x.grad[0]


def test_a_list_with_nothing_relevant_costs_nothing():
    assert ndcg_loss(torch.randn(5), torch.zeros(5)) == 0


def test_trimmed_mean_leaves_the_outlier_out():
    x = torch.tensor([1.0, 2, 3, 1000], requires_grad=True)
    mean = sortcore.trimmed_mean(x, 1)
    mean.backward()

    assert mean == 2
    assert_close(x.grad, torch.tensor([1, 1, 1, 0]) / 3)
    assert sortcore.trimmed_mean(torch.tensor([1.0, 2, 1e9, 2e9, 3e9]), 3) == 1.5


@pytest.mark.parametrize("targets", [[1, 2, 3, 4], [3, 2, 1, 4]])
def test_equal_scores_share_their_rank_even_with_an_exact_sorter(targets):
    found = sortcore.spearman([0, 0, 0, 1], targets, sorter=ErrorFreeSort())

    relevance = torch.tensor(targets) == 1
    recalled = sortcore.recall([1, 1, 1, 0], relevance, k=1, sorter=ErrorFreeSort())

    assert found.item() == pytest.approx(0.7746, abs=1e-4)
    assert recalled.item() == pytest.approx(1 / 3)
