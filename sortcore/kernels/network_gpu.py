"""Launches the networks' GPU kernels, one launch for each pass."""

import math
from functools import lru_cache

import torch
import triton
from torch import Tensor

from sortcore.kernels import network_triton as compiled
from sortcore.plain_network import NetworkCall
from sortcore.wiring import partner_table

_TILE_ENTRIES = 2048  # of P, held in one program's registers
_MOST_PROGRAMS = 2048  # fills any GPU, and bounds the scratch memory of a large batch


@lru_cache(maxsize=256)
def _table(network: str, n: int, device: torch.device) -> tuple[Tensor, int, int]:
    table, depth = partner_table(network, n)
    return torch.from_numpy(table).to(device, non_blocking=True), depth, len(table)


def _tile(n: int, output: str) -> tuple[int, int, int]:
    """The rows, wires and warps of a program."""
    wires = max(8, triton.next_power_of_2(n))
    rows = min(wires, max(1, _TILE_ENTRIES // wires)) if output == "permutation" else 1
    return rows, wires, min(max(rows * wires // 256, 1), 16)


def _mailboxes(x: Tensor, programs: int, rows: int, wires: int) -> Tensor:
    """Room for each program's tile; or, where the kernel never looks, any tensor."""
    return x.new_empty(programs, rows, wires) if wires > compiled.MOST_GATHERED.value else x


def _sweep(x: Tensor, grad: Tensor | None, call: NetworkCall) -> Tensor:
    batch, n = x.shape
    table, depth, cycle = _table(call.network, n, x.device)
    rows, wires, warps = _tile(n, call.output)
    span = math.isqrt(depth - 1) + 1
    programs = min(batch, _MOST_PROGRAMS)
    x, out = x.contiguous(), x.new_empty(batch, n)
    scratch = x.new_empty(programs, 2 * span, min(rows, n) + 1, n)
    with torch.cuda.device_of(x):
        compiled.sweep[(programs,)](
            x, x if grad is None else grad.contiguous(), out, scratch,
            _mailboxes(x, programs, rows, wires), table,
            batch, n, call.k, depth, cycle, span, call.steepness,
            call.output, grad is not None, call.sigmoid, call.exact, rows, wires,
            num_warps=warps, num_stages=1,
        )  # fmt: skip
    return out


def forward(x: Tensor, call: NetworkCall) -> Tensor:
    """The result of ``plain_network(x, call)``."""
    if call.output not in ("sort", "permutation"):
        return _sweep(x, None, call)
    batch, n = x.shape
    table, depth, cycle = _table(call.network, n, x.device)
    rows, wires, warps = _tile(n, call.output)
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


def backward(x: Tensor, grad: Tensor, call: NetworkCall) -> Tensor:
    """The gradient of ``(plain_network(x, call) * grad).sum()`` with respect to ``x``."""
    return _sweep(x, grad, call)
