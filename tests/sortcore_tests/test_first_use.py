"""When the networks' GPU kernels are checked, and what they are given.

The CPU kernels stand in for them here. test_network_triton.py runs the real ones.
"""

import pytest
import torch

from sortcore._runtime import gpu
from sortcore.networks import cpu as network_cpu
from sortcore.networks.definition import NetworkCall
from sortcore.networks.kernels import gpu_kernel_works
from sortcore.networks.sigmoids import SIGMOIDS

network_gpu = pytest.importorskip("sortcore.networks.gpu", reason="needs Triton")
pytestmark = pytest.mark.filterwarnings("error:The GPU kernel")
CALL = NetworkCall("permutation", 0, "odd_even", "optimal", True, 10.0)


@pytest.fixture
def checked(monkeypatch):
    """The width and the length of each list that a check has tried."""
    tried = []

    def forward(x, call, width):
        tried.append((width, x.shape[1]))
        return network_cpu.forward(x.numpy(), call)

    def backward(x, grad, call, width):
        return network_cpu.backward(x.numpy(), grad, call)

    monkeypatch.setattr(gpu, "_verdicts", {})
    monkeypatch.setattr(network_gpu, "forward", forward)
    monkeypatch.setattr(network_gpu, "backward", backward)
    return tried


@pytest.fixture
def launches(monkeypatch):
    """The number of programs and the scratch of each backward launch, which does not run."""
    found = []

    class Kernel:
        def __getitem__(self, grid):
            return lambda x, grad, out, scratch, *_, **__: found.append((grid[0], scratch))

    monkeypatch.setattr(network_gpu.compiled, "sweep", Kernel())
    network_gpu._uploaded.cache_clear()
    return found


def works(n, call=CALL):
    return gpu_kernel_works(torch.ones(1, n), call)


def test_each_width_is_checked_once_on_its_shortest_and_longest_list(checked):
    assert all(map(works, [4, 9, 15, 32, 5, 20]))
    assert checked == [(8, 5), (8, 8), (16, 9), (16, 16), (32, 17), (32, 32)]
    assert not works(8193)


def test_a_wrong_variant_is_given_up_and_the_others_are_kept(checked, monkeypatch):
    def backward(x, grad, call, width):
        return network_cpu.backward(x.numpy(), grad, call) * (1.01 if width == 16 else 1)

    monkeypatch.setattr(network_gpu, "backward", backward)
    with pytest.warns(RuntimeWarning, match="self-check") as caught:
        assert [works(n) for n in (7, 9, 15, 32)] == [True, False, False, True]
    assert len(caught) == 1


@pytest.mark.parametrize("sigmoid", SIGMOIDS)
def test_rounding_in_float32_fails_no_sound_kernel(checked, sigmoid):
    for exact in (False, True):
        call = CALL._replace(sigmoid=sigmoid, exact=exact)
        assert works(32, call)
        assert works(64, call._replace(output="rank"))
        assert works(8192, call._replace(output="sort"))


def test_a_first_use_inside_a_capture_is_refused_and_leaves_no_verdict(checked, monkeypatch):
    assert works(9)
    with monkeypatch.context() as capture:
        capture.setattr(gpu, "is_capturing", lambda _device: True)
        assert works(15)
        with pytest.raises(RuntimeError, match="capture"):
            works(32)
    assert len(checked) == 2
    assert works(32)


def test_a_capture_uploads_no_table_and_keeps_those_that_it_uses(launches, monkeypatch):
    def backward(n):
        network_gpu.backward(torch.ones(1, n), torch.ones(1, n, n), CALL)

    backward(9)
    monkeypatch.setattr(network_gpu, "_tables_in_graphs", kept := set())
    monkeypatch.setattr(gpu, "is_capturing", lambda _device: True)
    backward(9)
    with pytest.raises(RuntimeError, match="capture"):
        backward(15)
    assert [table.shape[-1] for table in kept] == [9]


@pytest.mark.parametrize("dynamic", [False, True])
def test_a_first_use_inside_the_compiler_is_checked_on_real_numbers(checked, dynamic):
    @torch.compile(fullgraph=True, dynamic=dynamic, backend="aot_eager")
    def marked(x):
        return x + 1 if gpu_kernel_works(x, CALL) else x

    assert all(marked(torch.zeros(2, n)).eq(1).all() for n in (9, 15, 32))
    assert [width for width, _ in checked] == [16, 16, 32, 32]


@pytest.mark.parametrize("n", [1024, 8192])
def test_scratch_memory_is_bounded_however_large_the_batch(launches, n):
    for batch in (3, 4096):
        x = torch.empty(batch, n, device="meta")
        network_gpu.backward(x, x, CALL._replace(output="rank"))

    (few, small), (programs, scratch) = launches
    assert few == 3
    assert small.numel() >= 128 * 3 * n
    assert len(scratch) == programs
    assert 2**28 < scratch.nbytes <= 2**29
