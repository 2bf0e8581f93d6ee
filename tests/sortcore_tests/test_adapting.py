"""A sorter with no sharpness: the properties that hold on any list, and its settings."""

import copy
import pickle

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from sortcore import SORTERS, DiffSort, ErrorFreeSort, FastSort, LapSum, Sorter, spearman
from sortcore._lists.scale import StandardScores

LONGEST = {"LapSum": 10_000, "FastSort": 10_000, "SinkhornSort": 100}
each_sorter = pytest.mark.parametrize("name", SORTERS)


def lengths(name, least=2):
    wanted = (2, 3, 4, 5, 8, 10, 33, 100, 300, 10_000)
    return [n for n in wanted if least <= n <= LONGEST.get(name, 300)]


def lists(n):
    """Normal, heavy-tailed, skewed, tied and mostly masked-out scores."""
    x, other = torch.randn(2, 5, n, dtype=torch.float64)
    filled = x[4].masked_fill(torch.arange(n) >= max(n // 4, 3), -1e9)
    return torch.stack([x[0], x[1] / other[1], x[2].exp(), (2 * x[3]).round(), filled])


def masks(n):
    """None, and a mask that keeps at least the first ten items."""
    return [None, (torch.rand(5, n) < 0.7) | (torch.arange(n) < 10)]


def slope(result, x):
    weights = torch.arange(result.numel()).cos().view(result.shape)
    return torch.autograd.grad((result * weights).sum(), x)[0]


@each_sorter
@pytest.mark.parametrize(("scale", "offset"), [(1e-9, 0), (1e3, 1e6), (2.0**600, 0)])
def test_scale_and_offset_change_no_rank_and_no_loss(name, scale, offset):
    sorter = SORTERS[name]()
    for n in lengths(name):
        x, keys, mask = lists(n).requires_grad_(), torch.randint(9, (5, n)), masks(n)[n % 2]
        moved = (x.detach() * scale + offset).requires_grad_()
        ranks, others = sorter.rank(x, mask=mask), sorter.rank(moved, mask=mask)

        assert_close(others, ranks, atol=1e-4, rtol=1e-6)
        losses = (sorter.loss(each, keys, mask=mask) for each in (moved, x))
        assert_close(*losses, atol=1e-4, rtol=0)
        gradient = slope(ranks, x)[0]
        if n > 3 or not offset:  # A close pair's gradient is bounded by the scores' size.
            assert_close(slope(others, moved)[0] * scale, gradient, atol=1e-3, rtol=1e-3)
        assert gradient.abs().max() > 1e-6


@pytest.mark.parametrize("name", ["LapSum", "FastSort", "ErrorFreeSort"])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_no_pair_is_inverted(name, dtype):
    for n in lengths(name):
        for mask in masks(n):
            x = lists(n).to(dtype)
            order = (x if mask is None else x.where(mask, torch.inf)).argsort(stable=True)

            assert SORTERS[name]().rank(x, mask=mask).gather(1, order).diff().min() > -1e-9


@pytest.mark.parametrize("name", ["DiffSort", "NeuralSort", "SoftSort", "SinkhornSort"])
def test_the_other_ranks_follow_the_exact_ones(name):
    for n in lengths(name, least=10):
        for mask in masks(n):
            x = lists(n)

            assert spearman(x, x, sorter=SORTERS[name](), mask=mask).min() > 0.95


@each_sorter
def test_an_outlier_that_moves_away_moves_no_other_rank(name):
    sorter = SORTERS[name]()
    for n in lengths(name):
        near = torch.randn(4, n).clamp(-5, 5)
        near[:, 0] = 8
        far = near.index_fill(1, torch.tensor(0), 1e8)
        keys = near.index_fill(1, torch.tensor(0), -9)

        # Below 8 items an outlier that is still near has a say in the spread. It then blurs the
        # other ranks, which can cost a loss on ranks more than its own last place does.
        assert (sorter.rank(far) - sorter.rank(near))[:, 1:].abs().max() < (1 if n >= 8 else 1.6)
        if n >= 8 or name in ("LapSum", "NeuralSort"):
            assert sorter.loss(far, keys) >= sorter.loss(near, keys) * (1 - 1e-5)


@each_sorter
def test_values_stay_in_range_and_the_extremes_keep_a_gradient(name):
    sorter = SORTERS[name]()
    for n in lengths(name):
        for mask in masks(n):
            x = lists(n).float().requires_grad_()
            real = torch.ones_like(x, dtype=torch.bool) if mask is None else mask
            least, greatest = x.where(real, torch.inf).amin(1), x.where(real, -torch.inf).amax(1)
            quantiles = sorter.quantile(x, torch.tensor([0, 0.01, 0.5, 0.99, 1]), mask=mask)

            assert ((least <= quantiles) & (quantiles <= greatest)).all()
            for end in (0, -1):  # A shift of the list shifts each value.
                (gradient,) = torch.autograd.grad(quantiles[end].sum(), x, retain_graph=True)
                assert_close(gradient.sum(1), torch.ones(5), atol=0.01, rtol=0)


@each_sorter
def test_small_lists_come_out_nearly_sorted_at_any_scale(name):
    sorter = SORTERS[name]()
    for scale in (0.01, 100):
        x = scale * torch.tensor([3.0, 1, 2])

        assert_close(sorter.sort(x) / scale, torch.tensor([1.0, 2, 3]), atol=0.15, rtol=0)
        assert_close(sorter.rank(x), torch.tensor([3.0, 1, 2]), atol=0.35, rtol=0)
    quantiles = sorter.quantile(torch.tensor([1.0, 2, 3, 4, 1000]), torch.tensor([0, 0.5]))
    assert_close(quantiles, torch.tensor([1.0, 3]), atol=0.2, rtol=0)


@pytest.mark.parametrize("sorter", [LapSum(), LapSum(standardize=True), FastSort()], ids=repr)
@pytest.mark.parametrize("filler", [-1e4, -1e9, -torch.inf, torch.finfo(torch.float32).min])
@pytest.mark.parametrize(("real", "filled"), [(2, 1), (4, 1), (4, 3), (4, 1000)])
def test_masked_out_logits_do_not_blur_the_rest(sorter, filler, real, filled):
    x = torch.cat([torch.arange(1, real + 1) / 10, torch.full((filled,), filler)])
    expected = (x > real / 20 + 0.01).float()

    assert_close(sorter.topk_weights(x, real // 2), expected, atol=0.3, rtol=0)


def test_nor_do_logits_that_a_mask_was_added_to():
    x = torch.cat([torch.arange(1, 5) / 2, torch.randn(1000) / 2 - 1e4])

    assert_close(LapSum().topk_weights(x, 2)[:5], torch.tensor([0.0, 0, 1, 1, 0]), atol=0.1, rtol=0)


def test_an_outlier_does_not_hide_a_reversed_list():
    keys = torch.arange(256.0)
    reversed_scores = keys.flip(0).index_fill(0, torch.tensor(255), 1e6)
    noisy = keys + 35 * torch.randn(256)

    for sorter in (LapSum(), LapSum(standardize=True), LapSum(0.1, standardize=True)):
        assert sorter.loss(reversed_scores, keys) > 1.5 * sorter.loss(noisy, keys)


def test_an_outlier_does_not_drag_standardized_quantiles():
    found = LapSum(standardize=True).quantile(torch.tensor([1.0, 2, 3, 4, 1000]), [0, 0.5])

    assert_close(found, torch.tensor([1.0, 3]), atol=0.01, rtol=0)


@each_sorter
@pytest.mark.parametrize("levels", [3, 10**6])
def test_the_loss_is_of_order_one_at_every_length(name, levels):
    for n in lengths(name, least=3):
        x, keys = torch.randn(max(300 // n, 1), n), torch.randint(levels, (max(300 // n, 1), n))
        chance, perfect = SORTERS[name]().loss(x, keys), SORTERS[name]().loss(keys.float(), keys)

        assert 0.25 < chance < 2.5
        assert perfect < 0.75 * chance


@pytest.mark.parametrize("way_back", [False, True])
def test_the_kernel_agrees_with_the_definition(way_back):
    for n in (2, 3, 4, 5, 7, 12, 40, 9000):
        for mask in (None, torch.rand(5, n) < 0.6):
            x = lists(n)
            x[0, 0] = 1e5 if way_back else torch.finfo(x.dtype).max
            kernel, x = StandardScores(mask, way_back), x.requires_grad_()
            ours, plain = kernel(x), kernel.by_operators(x)

            assert_close(ours, plain, atol=1e-6, rtol=1e-6)
            assert_close(slope(ours, x), slope(plain, x), atol=1e-5, rtol=1e-5)


def test_the_spread_of_normal_scores_is_their_deviation():
    x = 3 * torch.randn(1, 20_000)

    assert_close(LapSum(0.5, standardize=True).rank(x), LapSum(1.5).rank(x), atol=60, rtol=0)


def test_a_standardized_number_suits_every_length():
    x = torch.randn(1000)

    assert FastSort(1.0, standardize=True).rank(x).std() > 200


def test_error_free_stays_exact():
    x = torch.tensor([1e38, 1, 0, 1 + 1e-7, torch.inf, -3], requires_grad=True)
    ErrorFreeSort().sort(x)[1].backward()

    assert torch.equal(ErrorFreeSort().sort(x), x.sort().values)
    assert ErrorFreeSort().rank(x).tolist() == [5, 3, 2, 4, 6, 1]
    assert x.grad.sum().item() == pytest.approx(1, abs=0.2)


@each_sorter
def test_a_constant_list_keeps_its_value_and_can_start_to_learn(name):
    x, sorter = torch.full((4,), 0.1, requires_grad=True), SORTERS[name]()
    sorter.loss(x, torch.arange(4)).backward()

    assert torch.equal(sorter.sort(x), x)
    assert x.grad[0] > 0 > x.grad[3]


@each_sorter
@pytest.mark.parametrize(("n", "scale"), [(2, 1), (3, 1e3), (40, 1e-3)])
def test_it_trains(name, n, scale):
    sorter, weights = SORTERS[name](), torch.randn(4).mul(0.3).requires_grad_()
    optimizer, truth = torch.optim.Adam([weights], lr=0.05), torch.tensor([1.0, -2, 0.5, 0])
    for items in torch.randn(80, 120 // n, n, 4):
        optimizer.zero_grad()
        sorter.loss(scale * items @ weights, items @ truth).backward()
        optimizer.step()
    unseen = torch.randn(500, 4)

    assert spearman(unseen @ weights, unseen @ truth) > (0.95 if n > 2 else 0.9)


def test_a_mask_may_be_reused_before_the_backward_pass():
    x, mask = torch.randn(2, 5, requires_grad=True), torch.arange(5) < torch.tensor([[3], [4]])
    first, second = (LapSum().rank(x, mask=mask)[:, 0].sum() for _ in range(2))
    expected = torch.autograd.grad(first, x)
    mask.fill_(True)

    assert_close(torch.autograd.grad(second, x), expected)


def test_a_number_is_in_the_scores_units_and_none_adapts_again():
    sorter, x = DiffSort(), torch.randn(7) / 100
    sorter.steepness = 3
    assert torch.equal(sorter.rank(x), DiffSort(3).rank(x))

    sorter.steepness = None
    assert torch.equal(sorter.rank(x), DiffSort().rank(x))


def test_annealing_keeps_it_adapting_through_copies_and_checkpoints():
    sorter, restored, x = LapSum(), LapSum(5.0), torch.randn(30)
    sorter.temperature = np.float32(0.5) * sorter.temperature
    sorter.temperature /= 2
    restored.load_state_dict(sorter.state_dict())
    exact = x.argsort().argsort() + 1

    assert (sorter.rank(x) - exact).norm() < 0.6 * (LapSum().rank(x) - exact).norm()
    for other in (restored, copy.deepcopy(sorter), pickle.loads(pickle.dumps(sorter))):
        assert_close(other.rank(x * 1000), sorter.rank(x))


@pytest.mark.parametrize("more", [{}, {"standardize": torch.tensor(False)}])
def test_an_earlier_state_dict_restores_its_number_and_turns_adapting_off(more):
    sorter, x = LapSum(), torch.randn(7) / 100
    sorter.load_state_dict({"temperature": torch.tensor(0.1, dtype=torch.float64), **more})

    assert torch.equal(sorter.rank(x), LapSum(0.1).rank(x))


def test_standardize_works_on_a_subclass_with_its_own_constructor():
    class Pairwise(Sorter):
        def __init__(self):
            super().__init__()

        def batch_rank(self, x):
            return 0.5 + (x[:, :, None] - x[:, None]).sigmoid().sum(dim=2)

    sorter, x = Pairwise(), torch.randn(7)
    sorter.standardize = True

    assert_close(sorter.rank(x / 1000), sorter.rank(x))
