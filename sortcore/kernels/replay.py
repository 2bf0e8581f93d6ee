"""Second derivatives for a kernel whose backward pass cannot itself be differentiated."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def replayed_gradients(
    plain: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor | None = None
) -> list[Tensor | None]:
    """The gradients of ``plain(*inputs)``, with a graph. An input that needs none gets None."""
    aliases = [x.view_as(x) for x in inputs]  # so that no hook on an input runs twice
    wanted = [x for x in aliases if x.requires_grad]
    found = iter(torch.autograd.grad(plain(*aliases), wanted, grad, create_graph=True))
    return [next(found) if x.requires_grad else None for x in aliases]
