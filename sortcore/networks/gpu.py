"""Launches the networks' GPU kernels, one launch for each pass."""

import math
from functools import lru_cache

import torch
from torch import Tensor

from sortcore._runtime import gpu
from sortcore.kernels.network_check import NAME, width_for
from sortcore.networks import triton_kernels as compiled
from sortcore.networks.definition import NetworkCall
from sortcore.networks.wiring import partner_table

_TILE_ENTRIES = 2048  # of P, held in one program's registers
_MOST_PROGRAMS = 2048  # fills any GPU
_MOST_SCRATCH_BYTES = 2**29  # A long list needs hundreds of times its own size.

_tables_in_graphs: set[Tensor] = set()  # A graph keeps their addresses, and not them.


@lru_cache(maxsize=256)
def _uploaded(network: str, n: int, device: torch.device) -> tuple[Tensor, int, int]:
    if gpu.is_capturing(device):  # The copy would be recorded, and the table left unwritten.
        raise gpu.needs_warm_up(NAME)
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
    wires = width_for(n)
    assert wires is not None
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
