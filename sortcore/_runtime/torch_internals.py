"""The private names of PyTorch that sortcore reads. No other file may use one.

Each says whether a call needs more care than an ordinary one. If a release of PyTorch moves one,
the answer becomes yes: results stay right, and calls take the slower route that ``vmap`` takes.
"""

from collections.abc import Callable

import torch
from torch.autograd import forward_ad


def _probe(name: str) -> Callable[[], int]:
    return getattr(torch._C, name, lambda: True)


# Looking at the tensor is not enough: a transform also rejects an eager autograd.Function whose
# own input it has not wrapped.
transforms_are_active = _probe("_are_functorch_transforms_active")

# A mode such as make_fx or FlopCounterMode sees operators only, and leaves tensors as they are.
dispatch_modes = _probe("_len_torch_dispatch_stack")

# These two lie on the way to every kernel, where their public twins cost several times as much.
any_autocast = _probe("_is_any_autocast_enabled")
is_jit_tracing_quickly = _probe("_is_tracing")


def is_forward_mode() -> bool:
    """Whether forward-mode derivatives (``jvp``, ``jacfwd``, ``hessian``) are being taken.

    The public ``unpack_dual`` misses a tangent that lies under another transform's wrapper.
    """
    return getattr(forward_ad, "_current_level", 0) >= 0
