"""The first-use check of the networks' GPU kernels, which are compiled once for each width."""

from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from sortcore._runtime.execution import untraced
from sortcore._runtime.gpu import passes_self_check
from sortcore.networks.definition import NetworkCall, plain_network

NAME = "the sorting networks"
_WIDTHS = tuple(8 << power for power in range(11))  # a list must fit in one program's registers
# Wider variants are checked on a list of this length. The definition keeps a matrix for each
# layer, and on thousands of items float32's rounding would reach the tolerance.
_LONGEST = 160
_LONGEST_ODD_EVEN = 32


def width_for(n: int) -> int | None:
    """The wires of the variant that takes lists of ``n`` items, if there is one."""
    for width in _WIDTHS:  # Comparisons let a compiled caller keep ``n`` symbolic.
        if n <= width:
            return width
    return None


def kernel_works(x: Tensor, call: NetworkCall) -> bool:
    """Whether there is a variant for this call, and it agrees with the definition."""
    width = width_for(x.shape[1])
    if width is None:
        return False
    settings = (call.output, call.network, call.sigmoid, call.exact)
    return bool(untraced(_variant_works, x.device, x.dtype, width, *settings))


def _variant_works(
    device: torch.device, dtype: torch.dtype, width: int,
    output: str, network: str, sigmoid: str, exact: bool,
) -> bool:  # fmt: skip
    # The wiring is data to a kernel, so the shallower network tests the same code.
    network = network if width <= _LONGEST_ODD_EVEN else "bitonic"
    call = NetworkCall(output, 3, network, sigmoid, exact, steepness=2.0)
    variant = (dtype, width, call)
    return passes_self_check(NAME, device, variant, partial(_compare, device, *variant))


def _compare(
    device: torch.device, dtype: torch.dtype, width: int, call: NetworkCall
) -> Iterator[tuple[Tensor, Tensor]]:
    """Results and gradients beside the definition's, on the variant's shortest and longest list."""
    from sortcore.networks import gpu as network_gpu

    generator = torch.Generator().manual_seed(0)
    for n in sorted({min(width // 2 + 1, _LONGEST), min(width, _LONGEST)}):
        # Neighbours lie about 1 apart. Much closer, they blur into ties that magnify rounding.
        x = torch.stack([torch.randperm(n, generator=generator, device="cpu") for _ in range(2)])
        x = (x - n / 2 + torch.rand(2, n, generator=generator, device="cpu") / 2).to(dtype)
        wide = x.double().detach().requires_grad_()
        expected = plain_network(wide, call)
        grad = torch.randn(expected.shape, generator=generator, device="cpu").to(dtype)
        (expected_grad,) = torch.autograd.grad(expected, wide, grad.double())
        x, grad = x.to(device), grad.to(device)
        yield network_gpu.forward(x, call, width), expected.detach()
        scale = expected_grad.abs().max().clamp(min=1).item()  # rounding follows the largest entry
        yield network_gpu.backward(x, grad, call, width) / scale, expected_grad / scale
