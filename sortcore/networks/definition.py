"""The swap networks in plain PyTorch: the specification that the kernels are tested against."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from sortcore._runtime.memory import require_room
from sortcore.networks.sigmoids import SIGMOIDS
from sortcore.networks.wiring import partner_table


class NetworkCall(NamedTuple):
    """One use of a network: its settings, and the result that is wanted."""

    output: str  # "sort", "rank", "topk_weights" or "permutation"
    k: int  # read by "topk_weights" alone
    network: str
    sigmoid: str
    exact: bool  # error-free comparators
    steepness: Any  # a float or, while PyTorch traces, a tensor


class _StraightThrough(torch.autograd.Function):
    """``value``, with the gradient of ``surrogate``.

    Selected, not added: the paper's ``(hard - soft).detach() + soft`` would round.
    """

    generate_vmap_rule = True

    @staticmethod
    def forward(value: Tensor, surrogate: Tensor) -> Tensor:
        return value.clone()

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        pass

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[None, Tensor]:
        return None, grad


def position_weights(call: NetworkCall, x: Tensor) -> Tensor:
    """The vector ``w`` for which the ranks, or the top-k weights, are ``P @ w``."""
    n = x.shape[-1]
    positions = torch.arange(1, n + 1, dtype=x.dtype, device=x.device)
    return positions if call.output == "rank" else (positions > n - call.k).to(x.dtype)


def plain_network(x: Tensor, call: NetworkCall) -> Tensor:
    """Send finite lists of shape (batch, n) through a network.

    A comparator with ``a`` on its low wire and ``b`` on its high wire leaves
    ``sigmoid(b - a) * own + sigmoid(a - b) * other`` on each, and mixes the two columns of
    ``P`` likewise. An error-free one swaps exactly, if ``a > b``, and takes its gradient
    from that mixture (Eq. 10, 11).
    """
    batch, n = x.shape
    sigmoid, largest = SIGMOIDS[call.sigmoid], torch.finfo(x.dtype).max
    table, depth = partner_table(call.network, n)
    cycle = torch.as_tensor(table, dtype=torch.int64, device=x.device)

    # Row 0 holds the wires' values. The rows of P ride below it.
    wires = x[:, None]
    if call.output != "sort":
        require_room(x)
        identity = torch.eye(n, dtype=x.dtype, device=x.device)
        wires = torch.cat([wires, identity.expand(batch, n, n)], dim=1)

    for layer in range(depth):
        partner, side = cycle[layer % len(cycle)]
        others = wires[..., partner]
        gap = (side * (others[:, :1] - wires[:, :1])).clamp(-largest, largest)
        soft = sigmoid(gap, call.steepness) * wires + sigmoid(-gap, call.steepness) * others
        if call.exact:
            hard = torch.where(gap < 0, others, wires).detach()
            wires = _StraightThrough.apply(hard, soft)
        else:
            wires = soft

    if call.output == "sort":
        return wires[:, 0]
    if call.output == "permutation":
        return wires[:, 1:]
    return (wires[:, 1:] * position_weights(call, x)).sum(-1)
