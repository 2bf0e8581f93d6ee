"""FastSort: its definition against a brute-force one, its kernels against it, and hard inputs."""

import itertools

import pytest
import torch
from torch.testing import assert_close

from sortcore import FastSort
from sortcore.fast_sort.definition import Projection, find_blocks, project_blocks
from sortcore.fast_sort.kernels import EntropicKernel, L2Kernel

KINDS = {
    "l2 rank": (False, False, 0),
    "l2 sort": (False, True, 0),
    "top-k": (False, False, 1),
    "kl rank": (True, False, 0),
    "kl sort": (True, True, 0),
}
REGULARIZERS = ["l2", "kl"]


def doubles(values):
    return torch.tensor(values, dtype=torch.float64)


def varied_lists(n):
    """Lists at many scales, with heavy tails, ties and a lone outlier."""
    normal = torch.randn(6, n, dtype=torch.float64) * doubles([0.01, 0.3, 1, 3, n / 2, n])[:, None]
    ramp = torch.arange(n, dtype=torch.float64) * 0.999
    outlier = torch.cat([ramp[:-1], ramp[-1:] * 3])
    return torch.cat([normal, normal**3, normal.round() * 1.1, torch.stack([outlier, -outlier])])


def project(x, projection):
    strength, entropic, sorts, k = projection
    output = "sort" if sorts else "topk_weights" if k else "rank"
    return (EntropicKernel if entropic else L2Kernel)(output, strength, k=k)(x)


def plain(x, projection):
    ascending, order = x.detach().sort(stable=True)
    return project_blocks(x, order, find_blocks(ascending, projection), projection)


def by_min_max(z, w, entropic):
    """z less the isotonic regression, which at i is max over a <= i of min over b >= i."""
    centre = torch.logsumexp if entropic else torch.mean
    n = z.shape[1]
    levels = z.new_full((len(z), n, n), torch.inf)
    for a, b in itertools.combinations_with_replacement(range(n), 2):
        levels[:, a, b] = centre(z[:, a : b + 1], 1) - centre(w[:, a : b + 1], 1)
    return z - torch.stack([levels[:, : i + 1, i:].amin(2).amax(1) for i in range(n)], dim=1)


@pytest.mark.parametrize("kind", KINDS)
def test_definition_is_the_min_max_formula(kind):
    projection = Projection(0.7, *KINDS[kind])
    x = varied_lists(9).sort().values
    grid = projection.grid(x).expand_as(x)
    z, w = (grid, x) if projection.sorts else (x, grid)
    expected = by_min_max(z / 0.7, w, projection.entropic)

    assert_close(plain(x, projection), expected.exp() if kind == "kl rank" else expected)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", KINDS)
def test_kernels_match_the_definition(kind, dtype):
    entropic, sorts, k = KINDS[kind]
    for n, strength in itertools.product([2, 3, 17, 200], [1e-9, 0.03, 1.0, 40.0]):
        projection = Projection(strength, entropic, sorts, k * (n + 1) // 3 if k else 0)
        x = varied_lists(n).to(dtype).requires_grad_()
        weights = torch.randn_like(x)
        fused, expected = project(x, projection), plain(x, projection)

        assert_close(fused, expected)
        # Equal items can lie exactly on a kink, where either side's gradient will do.
        smooth = slice(0, 12)
        gradients = [torch.autograd.grad(y, x, weights)[0][smooth] for y in (fused, expected)]
        assert_close(*gradients, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n", [2, 3, 8, 50])
def test_the_shortcut_for_one_block_holds_where_its_ball_touches_a_face(n):
    # One item lies below the others by n / 2 when it is just about to get a block of its own.
    x = torch.zeros(4, n, dtype=torch.float64)
    x[:, -1] = -n / 2 * doubles([0.5, 0.999, 1.001, 2])
    ranks = FastSort(1).rank(x)

    assert_close(ranks, plain(x, Projection(1.0, entropic=False, sorts=False)))
    assert ranks[:, -1].gt(1).tolist() == [True, True, False, False]


def test_threads_and_chunks_change_nothing():
    x = torch.randn(70, 1000, requires_grad=True)
    weights = torch.randn_like(x)
    before = torch.get_num_threads()
    torch.set_num_threads(3)
    try:
        ranks = FastSort(0.002).rank(x)
        (gradient,) = torch.autograd.grad(ranks, x, weights)
    finally:
        torch.set_num_threads(before)
    alone = torch.stack([FastSort(0.002).rank(row) for row in x])

    assert torch.equal(ranks, alone)
    assert torch.equal(gradient, torch.autograd.grad(alone, x, weights)[0])


def test_entropic_sort_has_the_true_gradient():
    x = torch.tensor([0.0, 3.0, 1.0], requires_grad=True)
    FastSort(2, regularizer="kl").sort(x)[0].backward()

    assert_close(x.grad, torch.tensor([0.7054, 0.0351, 0.2595]), rtol=0, atol=1e-4)


@pytest.mark.parametrize("traced", [False, True])
@pytest.mark.parametrize("strength", [0.01, 1e-8, 1e-30])
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_a_small_strength_is_exact_with_a_finite_gradient(regularizer, strength, traced):
    sorter = FastSort(strength, regularizer=regularizer)
    x = torch.tensor([[0.2, 0.9, 0.5, 0.2, 0.2]], requires_grad=True)
    expected = {
        sorter.rank: [2.0, 5, 4, 2, 2],
        sorter.sort: [0.2, 0.2, 0.2, 0.5, 0.9],
        lambda x: sorter.topk_weights(x, 3): [1 / 3, 1, 1, 1 / 3, 1 / 3],
    }
    for call, values in expected.items():
        result = (torch.vmap(call) if traced else call)(x)

        assert_close(result, torch.tensor([values]))
        assert torch.autograd.grad(result.square().sum(), x)[0].isfinite().all()


@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_an_outlier_or_an_offset_does_not_round_the_others_away(regularizer):
    sorter = FastSort(1.0, regularizer=regularizer)
    x = torch.tensor([0.25, 0.0, 0.5])
    ranks = sorter.rank(x)

    assert_close(sorter.rank(torch.cat([x, torch.tensor([3e38])]))[:3], ranks)
    assert_close(sorter.rank(x + 2**20), ranks)


def test_float32_order_spans_signs_zeros_and_subnormals():
    x = torch.tensor([1e-45, -0.0, -3e38, 0.0, -1e-45, 3e38, -1.0, 1.0])

    assert FastSort(1e-60).rank(x).tolist() == [6, 4.5, 1, 4.5, 3, 8, 2, 7]


def test_a_large_strength_gives_the_mean():
    x = torch.randn(4, 6)

    assert_close(FastSort(1e12).sort(x), x.mean(1, keepdim=True).expand(4, 6))
    assert_close(FastSort(1e12).rank(x), torch.full((4, 6), 3.5))
    assert_close(FastSort(1e12).topk_weights(x, 2), torch.full((4, 6), 1 / 3))


@pytest.mark.parametrize(
    "hessian",
    [
        torch.autograd.functional.hessian,
        lambda f, x: torch.autograd.functional.hessian(f, x, vectorize=True),
        lambda f, x: torch.func.hessian(f)(x),
        lambda f, x: torch.func.jacrev(torch.func.grad(f))(x),
        lambda f, x: torch.func.jacfwd(torch.func.jacfwd(f))(x),
    ],
    ids=["autograd", "vectorised", "forward over reverse", "reverse twice", "forward twice"],
)
def test_the_hessian_is_right_however_it_is_taken(hessian):
    result = hessian(lambda x: FastSort(1).rank(x).square().sum(), torch.tensor([0.3, 0.1, 0.2]))

    assert_close(result[0], torch.tensor([4 / 3, -2 / 3, -2 / 3]))


@pytest.mark.parametrize("method", ["sort", "rank"])
@pytest.mark.parametrize("regularizer", REGULARIZERS)
def test_derivatives_match_finite_differences(regularizer, method):
    call = getattr(FastSort(0.8, regularizer=regularizer), method)
    x = doubles([[0.1, 0.0, 3.0, 3.05, -2.5], [4.0, 0.3, 0.2, -0.05, 0.25]]).requires_grad_()

    assert torch.autograd.gradcheck(call, x, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(call, x, check_fwd_over_rev=True)


def test_a_hook_runs_once_when_the_backward_pass_builds_a_graph():
    x = torch.tensor([0.3, 0.1, 0.2], requires_grad=True)
    x.register_hook(lambda grad: 3 * grad)
    (gradient,) = torch.autograd.grad(FastSort(1.0).rank(x)[0], x, create_graph=True)

    assert_close(gradient, torch.tensor([2.0, -1.0, -1.0]))


def test_topk_weights_do_not_depend_on_the_regularizer():
    x = torch.tensor([0.0, 0.4, 1.0, 5.0])

    for regularizer in REGULARIZERS:
        weights = FastSort(1.0, regularizer=regularizer).topk_weights(x, 2)
        assert_close(weights, torch.tensor([0.0, 0.2, 0.8, 1.0]))


def test_loss_is_the_mean_squared_error_of_ranks():
    # The ranks are 2 + (x - mean) = [2.1, 1.9, 2], against [1, 3, 2].
    loss = FastSort(1).loss(torch.tensor([0.3, 0.1, 0.2]), torch.tensor([10, 30, 20]))

    assert loss.item() == pytest.approx(2 * 1.1**2 / 3)


def test_a_million_items_keep_their_order_and_the_sum_of_their_ranks():
    n = 10**6
    x = torch.randn(n, requires_grad=True)
    ranks = FastSort(2 / n).rank(x)
    ranks.backward(torch.ones(n))

    assert ranks[x.argsort()].diff().min() >= 0
    assert ranks.double().mean().item() == pytest.approx((n + 1) / 2, rel=1e-9)
    assert x.grad.eq(0).all()


def test_a_list_past_the_limit_is_refused():
    with pytest.raises(ValueError, match="1,073,741,824"):
        FastSort(1.0).rank(torch.empty(2**30 + 1, device="meta"))


def test_compiled_ranks_treat_nan_and_infinities_as_eager_ones_do():
    x = torch.tensor(
        [[0.1, torch.inf, 0.3], [0.2, torch.nan, 0.1], [0.5, 0.2, 0.3]], requires_grad=True
    )
    compiled = torch.compile(FastSort(1.0).rank, fullgraph=True, backend="aot_eager")
    ranks, weights = (compiled(x), FastSort(1.0).rank(x)), torch.randn(3, 3)

    assert_close(*ranks, equal_nan=True)
    assert_close(*(torch.autograd.grad(each, x, weights) for each in ranks))
