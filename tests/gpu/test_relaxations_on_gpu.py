"""The sorters that are not networks, and the rank losses, on a real GPU, against the CPU."""

import pytest
import torch
from torch.testing import assert_close

import sortcore
from sortcore import FastSort, LapSum, NeuralSort, SinkhornSort, SoftSort
from sortcore._runtime import gpu

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("error:The GPU kernel"),
]

SORTERS = [
    FastSort(),
    FastSort(regularizer="kl"),
    NeuralSort(),
    SinkhornSort(),
    LapSum(),
    LapSum(standardize=True),
    SoftSort(),
]
each_sorter = pytest.mark.parametrize("sorter", SORTERS, ids=repr)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def calls_of(sorter, n):
    return [sorter.sort, sorter.rank, lambda x: sorter.topk_weights(x, (n + 1) // 3)]


def value_and_gradient(call, x, weights):
    x = x.detach().requires_grad_()
    result = call(x)
    assert result.device == x.device
    return result, torch.autograd.grad(result, x, weights.to(x.device))[0]


def assert_as_on_the_cpu(call, x, **tolerances):
    weights = torch.randn_like(call(x))
    on_gpu, on_cpu = (value_and_gradient(call, own, weights) for own in (x.cuda(), x))
    assert_close(on_gpu, on_cpu, check_device=False, **tolerances)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("n", [2, 3, 31, 65, 256, 257, 1025, 5000])
@pytest.mark.parametrize("regularizer", ["l2", "kl"])
def test_fast_sort_is_as_on_the_cpu(regularizer, n, dtype):
    x = torch.randn(40, n, dtype=dtype) * torch.logspace(-3, 4, 40, dtype=dtype)[:, None]
    for strength in (1e-7, 0.7):
        for call in calls_of(FastSort(strength, regularizer=regularizer), n):
            assert_as_on_the_cpu(call, x, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("n", [2, 31, 5000])
@pytest.mark.parametrize("sorter", [LapSum(), FastSort(0.01), LapSum(standardize=True)], ids=repr)
def test_ragged_lists_are_as_on_the_cpu(sorter, n):
    x, keys = torch.randn(6, n, dtype=torch.float64), torch.randint(3, (6, n))
    mask, ids = torch.rand(6, n) < 0.7, torch.randint(4, (6 * n,))
    for call in (
        lambda x: sorter.sort(x, mask=mask),
        lambda x: sorter.rank(x, mask=mask),
        lambda x: sorter.loss(x, keys, mask=mask),
        lambda x: sorter.rank(x.flatten(), groups=ids),
    ):
        assert_as_on_the_cpu(call, x, rtol=1e-6, atol=1e-6)


def test_a_million_items_are_as_on_the_cpu():
    assert_as_on_the_cpu(FastSort(2e-6).rank, torch.randn(10**6), rtol=1e-5, atol=1e-3)


@pytest.mark.parametrize("n", [2, 5, 32, 130])
@pytest.mark.parametrize("sorter", [NeuralSort(), SinkhornSort(), SinkhornSort(1e-4)], ids=repr)
def test_matrices_are_as_on_the_cpu(sorter, n):
    assert_as_on_the_cpu(sorter.permutation, torch.randn(20, n), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(
    "sorter", [FastSort(1e-20), NeuralSort(1e-9), SinkhornSort(1e-9)], ids=repr
)
def test_ties_infinities_and_nan_are_as_on_the_cpu(sorter):
    x = torch.tensor([[1, 1, 0], [torch.inf, 0, 1], [0, torch.nan, 1]], device="cuda")
    expected = torch.tensor([[2.5, 2.5, 1], [3, 1, 2], [torch.nan] * 3], device="cuda")

    assert_close(sorter.rank(x), expected, equal_nan=True)


@each_sorter
@pytest.mark.parametrize("shape", [(1, 9), (100, 32), (3, 300)])
def test_the_host_never_waits(sorter, shape):
    x = torch.randn(shape, device="cuda", requires_grad=True)
    keys = torch.randn_like(x)

    def step():
        results = [call(x) for call in calls_of(sorter, shape[1])]
        results += [
            sorter.loss(x, keys),
            sortcore.spearman(x, keys, sorter=sorter),
            sortcore.spearman_loss(x, keys, sorter=sorter),
            sortcore.topk_loss(x, keys.argmax(1), sorter=sorter),
            sortcore.trimmed_mean(x, 2, sorter=sorter),
            sortcore.ndcg_loss(x, keys.abs(), 3, sorter=sorter),
            sorter.topk(x, 2, keys),
            sortcore.LapSum(hard=True).topk_weights(x, keys[:, 0].sigmoid(), mask=keys > -1),
            sortcore.NeuralSort().loss(x, keys, mask=keys > -1),
            sortcore.SoftSort().rank(x, mask=keys > -1),
        ]
        return torch.autograd.grad(sum(result.square().sum() for result in results), x)[0]

    step()  # The self-check does wait, once.
    torch.cuda.set_sync_debug_mode("error")
    try:
        gradient = step()
    finally:
        torch.cuda.set_sync_debug_mode("default")

    assert gradient.isfinite().all()


@each_sorter
def test_compile_and_vmap_give_the_eager_result(sorter):
    x, weights = torch.randn(2, 4, 9, device="cuda")
    expected = value_and_gradient(sorter.rank, x, weights)
    torch.compiler.reset()

    for call in (torch.compile(sorter.rank, fullgraph=True), torch.vmap(sorter.rank)):
        assert_close(value_and_gradient(call, x, weights), expected, rtol=1e-4, atol=1e-4)


def test_a_wrong_kernel_warns_and_gives_way_to_the_definition(monkeypatch):
    from sortcore.fast_sort import triton_kernels

    monkeypatch.setattr(gpu, "_verdicts", {})
    monkeypatch.setattr(triton_kernels, "find_blocks", lambda x, _: torch.ones_like(x).bool())

    with pytest.warns(RuntimeWarning, match="FastSort"):
        assert_as_on_the_cpu(FastSort().rank, torch.randn(3, 20))
