"""Launches the networks' GPU kernels, one launch for each pass."""

import math
from collections.abc import Iterator
from functools import lru_cache, partial

import torch
from torch import Tensor

from sortcore._runtime import gpu
from sortcore.networks import triton_kernels as compiled
from sortcore.networks.definition import NetworkCall, plain_network
from sortcore.networks.wiring import gpu_width, partner_table

_NAME = "the sorting networks"
_TILE_ENTRIES = 2048  # of P, held in one program's registers
_MOST_PROGRAMS = 2048  # fills any GPU
_MOST_SCRATCH_BYTES = 2**29  # A long list needs hundreds of times its own size.
# Wider variants are checked on a list of this length. The definition keeps a matrix for each
# layer, and on thousands of items float32's rounding would reach the tolerance.
_LONGEST_CHECKED = 160
_WIDEST_ODD_EVEN_CHECKED = 32

_tables_in_graphs: set[Tensor] = set()  # A graph keeps their addresses, and not them.


@lru_cache(maxsize=256)
def _uploaded(network: str, n: int, device: torch.device) -> tuple[Tensor, int, int]:
    if gpu.is_capturing(device):  # The copy would be recorded, and the table left unwritten.
        raise gpu.needs_warm_up(_NAME)
    table, depth = partner_table(network, n)
    return torch.from_numpy(table).to(device, non_blocking=True), depth, len(table)


def _table(network: str, n: int, device: torch.device) -> tuple[Tensor, int, int]:
    """The partner table on the device, the network's depth, and the layers in its cycle."""
    found = _uploaded(network, n, device)
    if gpu.is_capturing(device):
        _tables_in_graphs.add(found[0])
    return found


def _tile(n: int, output: str) -> tuple[int, int, int]:
    """The rows, wires and warps of a program."""
    wires = gpu_width(n)
    rows = min(wires, max(1, _TILE_ENTRIES // wires)) if output == "permutation" else 1
    return rows, wires, min(max(rows * wires // 256, 1), 16)


def _mailboxes(x: Tensor, programs: int, rows: int, wires: int) -> Tensor:
    """Room for each program's tile; or, where the kernel never looks, any tensor."""
    return x.new_empty(programs, rows, wires) if wires > compiled.MOST_GATHERED.value else x


def _sweep(x: Tensor, grad: Tensor | None, call: NetworkCall, width: int) -> Tensor:
    batch, n = x.shape
    table, depth, cycle = _table(call.network, n, x.device)
    rows, wires, warps = _tile(width or n, call.output)
    span = math.isqrt(depth - 1) + 1
    states = (2 * span, min(rows, n) + 1, n)
    # A program works through its share of the batch list by list, in scratch of its own.
    fitting = _MOST_SCRATCH_BYTES // (math.prod(states) * x.element_size())
    programs = min(batch, _MOST_PROGRAMS, max(fitting, 1))
    x, out = x.contiguous(), x.new_empty(batch, n)
    scratch = x.new_empty(programs, *states)
    with torch.cuda.device_of(x):
        compiled.sweep[(programs,)](
            x, x if grad is None else grad.contiguous(), out, scratch,
            _mailboxes(x, programs, rows, wires), table,
            batch, n, call.k, depth, cycle, span, call.steepness,
            call.output, grad is not None, call.sigmoid, call.exact, rows, wires,
            num_warps=warps, num_stages=1,
        )  # fmt: skip
    return out


def forward(x: Tensor, call: NetworkCall, width: int = 0) -> Tensor:
    """The result of ``plain_network(x, call)``. ``width`` asks for a variant wider than needed."""
    if call.output not in ("sort", "permutation"):
        return _sweep(x, None, call, width)
    batch, n = x.shape
    table, depth, cycle = _table(call.network, n, x.device)
    rows, wires, warps = _tile(width or n, call.output)
    is_matrix = call.output == "permutation"
    out = x.new_empty((batch, n, n) if is_matrix else (batch, n))
    x, tiles = x.contiguous(), math.ceil(n / rows) if is_matrix else 1
    with torch.cuda.device_of(x):
        compiled.forward[(batch, tiles)](
            x, out, _mailboxes(x, batch * tiles, rows, wires), table,
            n, depth, cycle, call.steepness,
            call.output, call.sigmoid, call.exact, rows, wires,
            num_warps=warps, num_stages=1,
        )  # fmt: skip
    return out


def backward(x: Tensor, grad: Tensor, call: NetworkCall, width: int = 0) -> Tensor:
    """The gradient of ``(plain_network(x, call) * grad).sum()`` with respect to ``x``."""
    return _sweep(x, grad, call, width)


def variant_works(
    device: torch.device, dtype: torch.dtype, width: int,
    output: str, network: str, sigmoid: str, exact: bool,
) -> bool:  # fmt: skip
    """Whether this variant of the kernels agrees with the definition."""
    # The wiring is data to a kernel, so the shallower network tests the same code.
    network = network if width <= _WIDEST_ODD_EVEN_CHECKED else "bitonic"
    variant = (dtype, width, NetworkCall(output, 3, network, sigmoid, exact, steepness=2.0))
    return gpu.passes_self_check(_NAME, device, variant, partial(_compare, device, *variant))


def _compare(
    device: torch.device, dtype: torch.dtype, width: int, call: NetworkCall
) -> Iterator[tuple[Tensor, Tensor]]:
    """Results and gradients beside the definition's, on the variant's shortest and longest list."""
    generator = torch.Generator().manual_seed(0)
    for n in sorted({min(width // 2 + 1, _LONGEST_CHECKED), min(width, _LONGEST_CHECKED)}):
        # Neighbours lie about 1 apart. Much closer, they blur into ties that magnify rounding.
        x = torch.stack([torch.randperm(n, generator=generator, device="cpu") for _ in range(2)])
        x = (x - n / 2 + torch.rand(2, n, generator=generator, device="cpu") / 2).to(dtype)
        wide = x.double().detach().requires_grad_()
        expected = plain_network(wide, call)
        grad = torch.randn(expected.shape, generator=generator, device="cpu").to(dtype)
        (expected_grad,) = torch.autograd.grad(expected, wide, grad.double())
        x, grad = x.to(device), grad.to(device)
        yield forward(x, call, width), expected.detach()
        scale = expected_grad.abs().max().clamp(min=1).item()  # rounding follows the largest entry
        yield backward(x, grad, call, width) / scale, expected_grad / scale
