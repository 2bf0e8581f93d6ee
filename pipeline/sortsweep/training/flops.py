"""Count a scorer's parameters and arithmetic. A FLOP is a multiply-add, as in the paper."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn
from torch.autograd.graph import saved_tensors_hooks
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode


class Tally:
    def __init__(self, counter: FlopCounterMode) -> None:
        self._counter = counter

    @property
    def flops(self) -> int:
        """Of the convolutions and matrix products so far."""
        return self._counter.get_total_flops() // 2


@contextmanager
def counting() -> Iterator[Tally]:
    # The counter cannot see into fused attention.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        yield Tally(counter)


def parameters_of(module: nn.Module) -> int:
    return sum(parameter.numel() for parameter in module.parameters())


def flops_of(scorer: nn.Module, items: Tensor) -> int:
    # Under no_grad a Transformer takes a fused route that the counter cannot see into. So
    # gradients stay on, but nothing is kept for a backward pass.
    with counting() as tally, saved_tensors_hooks(lambda _: None, lambda kept: kept):
        scorer.eval()(items)
    return tally.flops
