"""Lists of different lengths, given by a mask or by groups, against each list alone."""

from functools import partial

import pytest
import torch
from torch.testing import assert_close

import sortcore
from sortcore import FastSort, LapSum, NeuralSort

LONG_LIST_SORTERS = [
    FastSort(0.05),
    FastSort(),
    FastSort(0.3, regularizer="kl"),
    LapSum(),
    FastSort(standardize=True),
    LapSum(standardize=True),
]
each_sorter = pytest.mark.parametrize("sorter", LONG_LIST_SORTERS, ids=repr)
SIZES = {"even": [3, 9, 4, 2, 7, 7, 1, 12, 5], "skewed": [150, *[1] * 20, 2, 3, 40]}


def shuffled_ids(sizes):
    ids = (torch.randperm(len(sizes)) - 5).mul(10**11).repeat_interleave(torch.tensor(sizes))
    return ids[torch.randperm(len(ids))]


def with_gradient(result, x):
    weights = torch.arange(result.numel()).cos().reshape(result.shape)
    return result, torch.autograd.grad((result * weights).sum(), x)[0]


@each_sorter
@pytest.mark.parametrize("sizes", SIZES.values(), ids=SIZES)
def test_groups_get_the_results_and_gradients_of_each_alone(sorter, sizes):
    ids = shuffled_ids(sizes)
    x = torch.randn(len(ids), requires_grad=True)

    def top_two(x, **options):
        return sorter.topk_weights(x, min(2, len(x)), **options)

    for call in (partial(sorter.rank, descending=True), sorter.sort, top_two):
        expected = torch.zeros(len(ids))
        for each in ids.unique():
            expected[ids == each] = call(x[ids == each])
        results = with_gradient(call(x, groups=ids), x), with_gradient(expected, x)
        assert_close(*results, rtol=1e-3, atol=1e-3)


@each_sorter
def test_a_mask_gives_the_same_without_the_kernels(sorter):
    mask = torch.rand(2, 5, 9) < torch.rand(2, 5, 1)
    mask[1] = mask[1].sort(descending=True).values  # Padding at the ends takes a shorter way.
    x = torch.randn(2, 5, 9).double().where(mask, torch.nan).requires_grad_()
    x.data[0, 0, 0], mask[0, 0, :3] = torch.inf, True
    x.data[0, 0, 1:3] = torch.tensor([0.5, -0.2])
    calls = [
        lambda x, mask: sorter.rank(x, mask=mask),
        lambda x, mask: sorter.topk_weights(x, 3, mask=mask),
        lambda x, mask: sorter.loss(x, x.detach().nan_to_num(0, 0).sin().round(), mask=mask),
    ]
    if isinstance(sorter, LapSum):
        calls.append(lambda x, mask: sorter.sort(x, mask=mask).nan_to_num(0, 0))
    for call in calls:
        eager = torch.stack([call(*part) for part in zip(x, mask, strict=True)])
        assert_close(with_gradient(torch.vmap(call)(x, mask), x), with_gradient(eager, x))


@pytest.mark.parametrize("sorter", [FastSort(0.5), LapSum(0.5)], ids=repr)
def test_ragged_lists_have_second_derivatives_and_compile(sorter):
    x, mask = torch.randn(2, 4).double().requires_grad_(), torch.tensor([True, False, True, True])

    def masked(x):
        return sorter.rank(x, mask=mask) + sorter.sort(x, mask=mask) + sorter.loss(x, -x, mask=mask)

    def both(x):
        return masked(x).flatten() + sorter.rank(x.flatten(), groups=[0, 1, 1, 0, 0, 1, 2, 0])

    assert torch.autograd.gradgradcheck(both, x, fast_mode=True)
    compiled = torch.compile(masked, fullgraph=True, backend="aot_eager")
    assert_close(with_gradient(compiled(x), x), with_gradient(masked(x), x))


@pytest.mark.parametrize("n", [2, 3, 4, 31, 64, 1100, 8192, 8193])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("values", ["normal", "extreme", "outlier"])
def test_the_kernels_sort_is_the_stable_sort(n, dtype, values):
    from sortcore._lists import sorting_cpu

    x, largest = torch.randn(11, n, dtype=dtype), torch.finfo(dtype).max
    pool = torch.tensor([0.0, -0.0, 1e-45, -1e-45, largest, -largest, 1, -1], dtype=dtype)
    x[:3] = pool[torch.randint(8 if values == "extreme" else 2, (3, n))]
    x[-1, 0] *= 1e9 if values == "outlier" else 1
    lengths, slots = torch.randint(n + 1, (11,)), torch.zeros(11, n, dtype=torch.int32)
    lengths[::3] = n
    values = sorting_cpu.sort(x.numpy(), lengths.numpy(), torch.arange(11).numpy(), slots.numpy())
    for row, length in enumerate(lengths):
        expected, order = x[row, :length].sort(stable=True)
        assert torch.equal(slots[row, :length], 2 * order)
        assert torch.equal(torch.from_numpy(values[row, :length]), expected.double())


def test_thousands_of_groups_are_told_apart():
    ids = torch.randint(-(2**62), 2**62, (3000,)).repeat(2)
    x = torch.cat([torch.zeros(3000), torch.full((3000,), 9.0)])

    assert torch.equal(FastSort(1.0).rank(x, groups=ids), 1 + x / 9)


@pytest.mark.parametrize(
    "ids",
    [
        torch.tensor([2, 0, 2, 3, 0, 2]),  # few enough values to be counted directly
        torch.tensor([7, -(2**63), 7, 2**63 - 1, -(2**63), 7]),
        torch.tensor([200, 1, 200, 255, 1, 200], dtype=torch.uint8),
        torch.tensor([0.5, -1, 0.5, 2, -1, 0.5]),
    ],
)
def test_any_kind_of_id_gives_the_lists_in_ascending_order(ids):
    x = torch.tensor([5.0, 1, 7, 9, 3, 6])

    assert sortcore.ErrorFreeSort().quantile(x, 0.5, groups=ids).tolist() == [2, 6, 9]


def test_groups_give_python_floats_back_in_the_default_type():
    assert LapSum().sort([0.5, 0.1], groups=[0, 0]).dtype == LapSum().sort([0.5, 0.1]).dtype


def test_one_long_group_among_many_short_ones_is_not_padded_out():
    ids = torch.cat([torch.zeros(200_000).long(), torch.arange(1, 200_001)])  # 160 GB if it were
    ranks = LapSum().rank(torch.randn(len(ids)), groups=ids)

    assert ranks[200_000:].eq(1).all()
    assert ranks[:200_000].mean().item() == pytest.approx(100_000.5)


FOR_EACH_LIST = {
    "spearman": sortcore.spearman,
    "ndcg": partial(sortcore.ndcg, k=3),
    "quantile": lambda x, y, **rest: LapSum().quantile(x, torch.tensor([0.1, 0.6]), **rest).t(),
    "trimmed_mean": lambda x, y, **rest: sortcore.trimmed_mean(x, 1, **rest),
    "topk": lambda x, y, **rest: NeuralSort().topk(x, 2, torch.stack([x, y], -1), **rest),
}
MEANS = {
    "spearman_loss": sortcore.spearman_loss,
    "ndcg_loss": partial(sortcore.ndcg_loss, k=3),
    "loss": FastSort().loss,
    "acc_em": partial(sortcore.acc_em, strict=False),
}


@pytest.mark.parametrize("name", FOR_EACH_LIST | MEANS)
def test_functions_take_groups_with_a_mask(name):
    ids = shuffled_ids([60, *[3] * 12, 8])
    x, y, call = torch.randn(len(ids)), torch.randint(3, ids.shape), (FOR_EACH_LIST | MEANS)[name]
    mask = torch.ones(len(ids), dtype=torch.bool)
    mask[[int((ids == each).nonzero()[0]) for each in ids.unique()]] = False
    alone = torch.stack([call(x[own], y[own]) for own in (ids == ids.unique()[:, None]) & mask])

    assert_close(call(x, y, groups=ids, mask=mask), alone.mean() if name in MEANS else alone)


def test_topk_loss_takes_a_label_for_each_group_and_topk_ends_in_zeros():
    x, ids, sharp = torch.tensor([0.0, 5, 1, 4, 2]), [8, 3, 8, 3, 8], FastSort(1e-9)

    assert sortcore.topk_loss(x, [1, 0], sorter=sharp, squash="logistic", groups=ids) == (1 + 2) / 2
    assert sharp.topk(x, 3, x + 10, groups=ids).tolist() == [[15, 14, 0], [12, 11, 10]]


@pytest.mark.parametrize("name", sortcore.SORTERS)
def test_no_items_give_no_groups(name):
    sorter, x, ids = sortcore.SORTERS[name](), torch.zeros(0), torch.zeros(0).long()

    assert sorter.rank(x, groups=ids).shape == sorter.quantile(x, 0.5, groups=ids).shape == (0,)
    assert sorter.loss(x, x, groups=ids) == 0


@pytest.mark.parametrize("sorter", [FastSort(), NeuralSort()], ids=repr)
@pytest.mark.parametrize(
    ("x", "groups", "message"),
    [
        (torch.zeros(2, 2), [[0, 0], [1, 1]], r"\(2, 2\)"),
        (torch.zeros(3), [2, 1], r"groups.*\(3,\).*\(2,\)"),
        (torch.zeros(2), [0.0, torch.nan], "groups.*NaN"),
        (torch.zeros(2), ["a", "b"], "numpy.unique"),
    ],
)
def test_bad_groups_are_named(sorter, x, groups, message):
    with pytest.raises((ValueError, TypeError), match=message):
        sorter.rank(x, groups=groups)


@pytest.mark.parametrize("name", ["FastSort", "LapSum", "SoftSort", "NeuralSort"])
def test_topk_of_a_long_list_builds_no_matrix(name):
    n = 200_000  # whose matrix would take 160 GB
    x = torch.randperm(n).float()
    top = sortcore.SORTERS[name](0.01).topk(x, 3, torch.stack([x, -x], dim=1))

    assert_close(top, torch.tensor([[n - 1.0], [n - 2], [n - 3]]) * torch.tensor([1, -1]))


@pytest.mark.parametrize("name", ["NeuralSort", "DiffSort", "ErrorFreeSort", "LapSum"])
def test_topk_has_the_gradient_of_reorder_with_ties_and_padding(name):
    sorter, items = sortcore.SORTERS[name](), torch.randn(3, 20, 2).double()
    x = torch.randn(3, 20).double().mul(2).round().requires_grad_()
    mask = torch.arange(20) < torch.tensor([[20], [18], [1]])
    reordered = sorter.reorder(x, items, descending=True, mask=mask)[:, :2]

    assert_close(with_gradient(sorter.topk(x, 2, items, mask=mask), x), with_gradient(reordered, x))
