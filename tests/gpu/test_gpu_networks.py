"""The networks' Triton kernels, and every sorter's contract, on a real GPU."""

import contextlib

import pytest
import torch
from torch.testing import assert_close

from sortcore import SORTERS, DiffSort, ErrorFreeSort, hard_loss
from sortcore._runtime import gpu
from sortcore.contract.checks import CHECKS
from sortcore.contract.subject import NotApplicable, Subject
from sortcore.networks.sigmoids import SIGMOIDS

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    # A fallback would pass every comparison below.
    pytest.mark.filterwarnings("error:The GPU kernel"),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def result_and_gradient(call, x):
    x = x.detach().requires_grad_()
    result = call(x)
    weights = torch.arange(result.numel(), dtype=torch.float64).cos().to(x).reshape(result.shape)
    return [result.cpu().double(), torch.autograd.grad(result, x, weights)[0].cpu().double()]


def assert_matches_cpu(call, x):
    tolerance = 1e-9 if x.dtype == torch.float64 else 1e-3
    pairs = zip(
        result_and_gradient(call, x.cuda()), result_and_gradient(call, x.double()), strict=True
    )
    for result, expected in pairs:
        assert (result - expected).norm() <= tolerance * expected.norm()


@pytest.mark.parametrize("kind", [DiffSort, ErrorFreeSort])
@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_every_sigmoid_matches_the_cpu(sigmoid, kind):
    sorter = kind(3.1, sigmoid=sigmoid)
    for dtype in (torch.float32, torch.float64):
        assert_matches_cpu(sorter.permutation, torch.randn(5, 7, dtype=dtype))


@pytest.mark.parametrize("kind", [DiffSort, ErrorFreeSort])
@pytest.mark.parametrize(("batch", "n"), [(1, 2), (5000, 5), (9, 22), (3, 130)])
def test_every_output_matches_the_cpu(batch, n, kind):
    for network in ("odd_even", "bitonic"):
        sorter, x = kind(network=network), torch.randn(batch, n)
        for call in Subject(sorter).calls().values():
            assert_matches_cpu(call, x)


@pytest.mark.parametrize("network", ["odd_even", "bitonic"])
def test_error_free_values_are_exact_at_every_length(network):
    sorter = ErrorFreeSort(network=network)
    pool = torch.tensor([3e38, -3e38, 1e-45, 0, 1, torch.inf], device="cuda")
    for n in [*range(1, 131), 8192]:
        x = torch.randn(64, n, device="cuda")
        x[0] = pool[torch.randint(6, (n,))]
        assert torch.equal(sorter.sort(x), x.sort().values), n


def test_long_lists_are_ranked_without_a_matrix():
    pytest.importorskip("numba", reason="without Numba, the CPU would need the matrix")
    sorter, n = DiffSort(), 4096
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert_matches_cpu(sorter.rank, torch.randn(1, n, dtype=torch.float64))
    assert torch.cuda.max_memory_allocated() - before < n * n


def test_a_large_batch_of_long_lists_needs_little_scratch_memory():
    x = torch.randn(2048, 2048, device="cuda").argsort().float()  # 3 GB of scratch, if all at once
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    assert torch.equal(ErrorFreeSort().rank(x), x + 1)
    assert torch.cuda.max_memory_allocated() - before < 2**30


@pytest.mark.parametrize("name", ["DiffSort", "FastSort"])
def test_a_capture_needs_one_call_before_it(name):
    sorter, x = SORTERS[name](), torch.randn(4, 9, device="cuda")
    gpu.forget_self_checks()
    refusal = pytest.raises(RuntimeError, match="capture")
    with refusal, torch.cuda.graph(torch.cuda.CUDAGraph()):
        sorter.rank(x + 0)
    sorter.rank(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        ranks = sorter.rank(x)
    x.normal_()
    graph.replay()
    assert_close(ranks, sorter.rank(x))


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("name", SORTERS)
def test_the_contract_holds(name, check):
    try:
        CHECKS[check](Subject(SORTERS[name](), device="cuda"))
    except NotApplicable as reason:
        pytest.skip(str(reason))


def test_the_default_compiler_gives_the_eager_result():
    sorter, x = ErrorFreeSort(4.0), torch.randn(8, 6, device="cuda")
    compiled = torch.compile(sorter.permutation, fullgraph=True)
    assert_close(result_and_gradient(compiled, x), result_and_gradient(sorter.permutation, x))


@contextlib.contextmanager
def waiting_forbidden():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("name", SORTERS)
def test_no_call_waits_for_the_gpu(name):
    sorter = SORTERS[name]()
    x, keys = torch.randn(4, 7, device="cuda", requires_grad=True), torch.randn(4, 7, device="cuda")
    for context in (contextlib.nullcontext, waiting_forbidden):  # the self-checks do wait
        with context():
            results = [call(x) for call in Subject(sorter).calls().values()]
            results += [sorter.quantile(x, 0.3), sorter.loss(x, keys)]
            if name == "ErrorFreeSort":
                results.append(hard_loss(sorter.permutation(x), keys, keys))
            sum(result.square().sum() for result in results).backward()
    assert x.grad.isfinite().all()


def test_each_pass_is_one_launch(monkeypatch):
    from sortcore.networks import triton_kernels as network_triton

    sorter, x = DiffSort(), torch.randn(4, 100, device="cuda")
    result_and_gradient(sorter.permutation, x)
    launches = []
    for name in ("forward", "sweep"):
        hooks = [lambda *_, name=name, **__: launches.append(name)]
        monkeypatch.setattr(getattr(network_triton, name), "pre_run_hooks", hooks)
    result_and_gradient(sorter.permutation, x)
    assert launches == ["forward", "sweep"]


def test_a_wrong_kernel_is_reported_and_replaced(monkeypatch):
    from sortcore.networks import gpu as network_gpu

    monkeypatch.setattr(gpu, "_verdicts", {})
    monkeypatch.setattr(network_gpu, "backward", lambda x, *_: torch.zeros_like(x))
    with pytest.warns(RuntimeWarning, match="self-check"):
        assert_matches_cpu(DiffSort().rank, torch.randn(3, 6))
