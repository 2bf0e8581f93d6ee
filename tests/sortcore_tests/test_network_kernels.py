"""The networks' CPU kernels against their plain definition, and their plumbing."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

import sortcore
from sortcore._runtime import cpu, gpu
from sortcore.networks import cpu as network_cpu
from sortcore.networks.definition import NetworkCall, plain_network
from sortcore.networks.kernels import NetworkKernel
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import NETWORKS

OUTPUTS = ["sort", "rank", "topk_weights", "permutation"]


@pytest.fixture
def threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


def fused_network(x, call):
    return NetworkKernel(call)(x)


def result_and_gradient(network, x, call):
    x = x.detach().requires_grad_()
    result = network(x, call)
    weights = torch.arange(result.numel(), dtype=x.dtype).cos().reshape(result.shape)
    return result, torch.autograd.grad(result, x, weights)[0]


def assert_matches_plain(x, call):
    fused = [part.double() for part in result_and_gradient(fused_network, x, call)]
    plain = list(result_and_gradient(plain_network, x.double(), call))
    tolerance = 1e-9 if x.dtype == torch.float64 else 1e-3
    assert_close(fused, plain, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("sigmoid", SIGMOIDS)
@pytest.mark.parametrize("output", OUTPUTS)
def test_kernels_match_the_plain_definition(output, sigmoid, exact):
    # Batches that fill the lanes by copies, leave some lanes idle, and spill into more groups.
    for batch, n in [(1, 2), (1, 19), (3, 7), (35, 6)]:
        for network in NETWORKS:
            call = NetworkCall(output, n // 2, network, sigmoid, exact, 3.0)
            assert_matches_plain(torch.randn(batch, n, dtype=torch.float64), call)
            assert_matches_plain(torch.randn(batch, n), call)


@pytest.mark.parametrize("output", OUTPUTS)
def test_kernels_match_the_plain_definition_on_ties(output):
    x = torch.randint(3, (9, 7)).double()
    for sigmoid in ("reciprocal", "optimal"):
        for exact in (False, True):
            assert_matches_plain(x, NetworkCall(output, 2, "bitonic", sigmoid, exact, 3.0))


@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_vector_sigmoids_are_accurate_over_their_range(sigmoid):
    sizes = torch.logspace(-6, 3, 2000, dtype=torch.float64)
    x = torch.stack([torch.zeros(4000), torch.cat([sizes, -sizes])], dim=1)
    call = NetworkCall("permutation", 0, "bitonic", sigmoid, False, 1.0)
    expected = SIGMOIDS[sigmoid](x[:, 1], 1.0)
    assert_close(fused_network(x, call)[:, 0, 0], expected, rtol=1e-12, atol=1e-300)
    assert_close(fused_network(x.float(), call)[:, 0, 0], expected.float(), rtol=2e-5, atol=1e-36)


@pytest.mark.parametrize("output", ["sort", "rank"])
@pytest.mark.parametrize("n", [100, 216])
def test_recomputed_states_give_the_plain_result(n, output, monkeypatch):
    monkeypatch.setattr(network_cpu, "_STATE_BYTES", 0)
    monkeypatch.setattr(network_cpu, "_stack_plan", network_cpu._stack_plan.__wrapped__)
    x = torch.randn(1, n, dtype=torch.float64)
    assert_matches_plain(x, NetworkCall(output, 0, "odd_even", "cauchy", False, 5.0))


@pytest.mark.parametrize("output", OUTPUTS)
def test_threads_change_no_bit(output, threads, monkeypatch):
    monkeypatch.setattr(cpu, "_NANOSECONDS_WORTH_A_THREAD", 1)
    x, call = torch.randn(70, 9), NetworkCall(output, 2, "odd_even", "optimal", False, 3.0)
    results = []
    for count in (1, 3):
        threads(count)
        results.append(result_and_gradient(fused_network, x, call))
    assert_close(*results, rtol=0, atol=0)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_work_is_split_over_torchs_number_of_threads(count, threads):
    threads(count)
    ranges, together = [], threading.Barrier(count, timeout=30)

    def work(start, stop):
        together.wait()
        ranges.append(range(start, stop))

    cpu.run_in_threads(work, 10, 1e9)
    assert len(ranges) == count
    assert sorted(index for part in ranges for index in part) == list(range(10))


def test_callers_on_several_threads_do_not_disturb_each_other():
    sorter, batches = sortcore.DiffSort(10.0), list(torch.randn(16, 40, 24))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(sorter.permutation, batches))
    assert_close(results, [sorter.permutation(x) for x in batches], rtol=0, atol=0)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is read on Linux only")
def test_compiled_code_is_cached_when_the_package_cannot_be_written(tmp_path):
    # A file in place of __pycache__ stops root too, which permissions would not.
    (tmp_path / "__pycache__").touch()
    (tmp_path / "blocked").touch()
    (tmp_path / "example.py").write_text(
        "import os, runpy, sys\n"
        "kernel = runpy.run_path(sys.argv[1])['kernel']\n"
        "def double(x):\n"
        "    return 2 * x\n"
        "for folder in ('cache', 'cache', 'blocked'):\n"
        "    os.environ['XDG_CACHE_HOME'] = os.path.abspath(folder)\n"
        "    compiled = kernel(double)\n"
        "    print(compiled(2), len(compiled.stats.cache_hits))\n"
    )
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "example.py", cpu.__file__]
    output = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert output.splitlines() == ["4 0", "4 1", "4 0"]


def test_a_new_process_needs_no_compiler_no_triton_and_no_recompiling():
    sortcore.DiffSort(10.0).permutation(torch.randn(2, 3))
    script = (
        "import sys; sys.modules['triton'] = None\n"
        "import torch, sortcore\n"
        "assert 'numba' not in sys.modules\n"
        "assert sortcore.ErrorFreeSort(10.0).permutation(torch.tensor([2., 1])).trace() == 0\n"
        "from sortcore.networks.numba_kernels import permutation\n"
        "assert permutation.stats.cache_hits and not permutation.stats.cache_misses\n"
    )
    root = Path(sortcore.__file__).parents[1]
    subprocess.run(
        [sys.executable, "-c", script], cwd=root, env=os.environ | {"PATH": ""}, check=True
    )


def test_a_gpu_kernel_that_differs_or_crashes_is_reported_once_and_refused(monkeypatch):
    monkeypatch.setattr(gpu, "_verdicts", {})
    one = torch.ones(3)
    assert gpu.passes_self_check("right", one.device, 0, lambda: [(one, one)])
    for variant, compare in enumerate([lambda: [(one, 1.1 * one)], lambda: [(one[5], one)]]):
        with pytest.warns(RuntimeWarning, match="wrong"):
            assert not gpu.passes_self_check("wrong", one.device, variant, compare)
        assert not gpu.passes_self_check("wrong", one.device, variant, lambda: [(one, one)])
