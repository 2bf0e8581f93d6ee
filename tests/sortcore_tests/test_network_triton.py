"""The networks' GPU kernels without a GPU: interpreted, and compiled ahead of time.

Triton picks its interpreter when a kernel is defined, so each test runs this file as a script.
"""

import importlib.util
import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import sortcore
from sortcore.networks.definition import NetworkCall, plain_network
from sortcore.networks.sigmoids import SIGMOIDS

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")


def interpret():
    from triton.language import constexpr

    from sortcore.networks import gpu as network_gpu
    from sortcore.networks import triton_kernels as network_triton
    from sortcore.networks.kernels import gpu_kernel_works

    # Several tiles of rows, and several lists for one program, at sizes that interpret quickly.
    network_gpu._TILE_ENTRIES, network_gpu._MOST_PROGRAMS = 32, 1
    torch.manual_seed(0)
    outputs = ["permutation", "sort", "rank", "topk_weights"]
    for index, (output, sigmoid) in enumerate(itertools.product(outputs, SIGMOIDS)):
        network_triton.MOST_GATHERED = constexpr(128 if index % 5 else 4)  # both ways to trade
        wiring = ["odd_even", "bitonic"][index // 2 % 2]
        call = NetworkCall(output, 2, wiring, sigmoid, index % 2 == 1, 3.1)
        shape, dtype = ((1, 6), torch.float64) if index % 3 else ((2, 5), torch.float32)
        x = torch.randn(shape, dtype=dtype, requires_grad=True)
        expected = plain_network(x, call)
        grad = torch.randn_like(expected)
        tolerance = 1e-10 if dtype == torch.float64 else 1e-3
        torch.testing.assert_close(
            [network_gpu.forward(x.detach(), call), network_gpu.backward(x.detach(), grad, call)],
            [expected, *torch.autograd.grad(expected, x, grad)],
            rtol=tolerance,
            atol=tolerance,
        )

    network_gpu._TILE_ENTRIES, network_gpu._MOST_PROGRAMS = 2048, 2048
    network_triton.MOST_GATHERED = constexpr(128)
    call = NetworkCall("permutation", 0, "odd_even", "optimal", True, 10.0)
    with torch.inference_mode():  # the self-check needs gradients, whatever its caller does
        assert gpu_kernel_works(torch.ones(1, 9), call)

    # A variant that is wider than its lists, with scratch for two of five lists at a time.
    network_gpu._MOST_SCRATCH_BYTES = 2 * (6 * 2 * 5) * 8
    call, x = call._replace(output="rank", exact=False), torch.randn(5, 5, dtype=torch.float64)
    torch.testing.assert_close(network_gpu.forward(x, call, 256), plain_network(x, call))


def compile_ahead():
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from sortcore.networks.gpu import _tile
    from sortcore.networks.triton_kernels import forward, sweep

    variants = [
        (forward, "permutation", False, "logistic", False, "fp32"),
        (forward, "sort", False, "cauchy", False, "fp64"),
        (sweep, "permutation", True, "optimal", True, "fp32"),
        (sweep, "sort", True, "reciprocal", False, "fp32"),
        (sweep, "rank", False, "logistic_art", False, "fp64"),
    ]
    for n, (kernel, output, gradient, sigmoid, exact, dtype) in zip(
        [200, 9, 9, 4096, 9], variants, strict=True
    ):
        rows, wires, warps = _tile(n, output)
        constants = {"OUTPUT": output, "SIGMOID": sigmoid, "EXACT": exact, "GRADIENT": gradient}
        constants |= {"ROWS": rows, "WIRES": wires}
        constants = {name: constants[name] for name in kernel.arg_names if name.isupper()}
        kinds = dict.fromkeys(["x", "grad", "out", "scratch", "mailboxes"], f"*{dtype}")
        kinds |= {"table": "*i32", "steepness": "fp64"} | dict.fromkeys(constants, "constexpr")
        source = ASTSource(
            kernel, {name: kinds.get(name, "i32") for name in kernel.arg_names}, constants
        )
        for capability in (80, 90):
            options = {"num_warps": warps, "num_stages": 1}
            compiled = triton.compile(source, GPUTarget("cuda", capability, 32), options)
            assert compiled.asm["cubin"]


def run(job, **variables):
    root = Path(sortcore.__file__).parents[1]
    environment = os.environ | {"PYTHONPATH": str(root), **variables}
    subprocess.run([sys.executable, __file__, job.__name__], env=environment, check=True)


def test_interpreted_kernels_match_the_plain_definition():
    run(interpret, TRITON_INTERPRET="1")


def test_kernels_compile_for_sm_80_and_sm_90(tmp_path):
    run(compile_ahead, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
