"""FastSort's GPU kernel without a GPU: in Triton's interpreter, and compiled ahead of time.

Triton settles on interpreting or compiling when a kernel is defined, so each runs in a process of
its own, as a function of this file.
"""

import itertools
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from sortcore.fast_sort.definition import Projection, find_blocks

triton = pytest.importorskip("triton", reason="Triton is not installed")


def interpret():
    from sortcore.fast_sort import triton_kernels

    torch.manual_seed(0)
    kinds = [
        (False, False, 0),
        (False, True, 0),
        (False, False, 1),
        (True, False, 0),
        (True, True, 0),
    ]
    # At 75 items there are more seams than lanes.
    for n, (entropic, sorts, k) in itertools.product([2, 5, 75], kinds):
        scales = torch.tensor([[0.03], [n / 3], [1e6]], dtype=torch.float64)
        ascending = (scales * torch.randn(3, n, dtype=torch.float64)).sort().values
        projection = Projection(0.9, entropic, sorts, k * n // 2)
        ends = triton_kernels.find_blocks(ascending, projection)

        assert torch.equal(ends, find_blocks(ascending, projection)), (n, projection)

    # The first-use check must pass on a right kernel, and be hard enough to fail a wrong one.
    for entropic, sorts in itertools.product([False, True], repeat=2):
        ((fused, plain),) = triton_kernels._compare(torch.device("cpu"), 32, entropic, sorts)

        assert torch.equal(fused, plain)
        assert 0.01 < plain.double().mean() < 0.9

    # Each variant answers for itself: here the one with 32 lanes never pools.
    right = triton_kernels.find_blocks
    triton_kernels.find_blocks = lambda x, how: right(x, how) | (x.shape[1] <= 256)
    assert triton_kernels.variant_works(torch.device("cpu"), 300, False, False)
    with pytest.warns(RuntimeWarning, match="FastSort"):
        assert not triton_kernels.variant_works(torch.device("cpu"), 9, False, False)


def compile_ahead():
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from sortcore.fast_sort.triton_kernels import MOST_LANES, pool

    types = ["*fp64", "*fp64", "*fp64", "*i1", "*i32", "*fp64", "i32", *["constexpr"] * 3]
    signature = dict(zip(pool.arg_names, types, strict=True))
    for capability, entropic in itertools.product([80, 90], [False, True]):
        options = {"entropic": entropic, "sorts": capability == 90, "lanes": MOST_LANES}
        compiled = triton.compile(
            ASTSource(pool, signature, constexprs=options),
            target=GPUTarget("cuda", capability, 32),
            options={"num_warps": MOST_LANES // 32},
        )

        assert compiled.asm["cubin"]


def run_alone(function, **variables):
    root = str(Path(__file__).parents[2])
    environment = {**os.environ, "PYTHONPATH": root, **variables}
    subprocess.run([sys.executable, __file__, function.__name__], env=environment, check=True)


def test_interpreted_kernel_finds_the_definitions_blocks():
    run_alone(interpret, TRITON_INTERPRET="1")


def test_kernel_compiles_for_sm_80_and_sm_90(tmp_path):
    run_alone(compile_ahead, TRITON_INTERPRET="0", TRITON_CACHE_DIR=str(tmp_path))


if __name__ == "__main__":
    globals()[sys.argv[1]]()
