"""Muon (Jordan et al., 2024), for any CPU and for a learning rate that is a tensor."""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from sortsweep.training.precision import uses_bfloat16


class Muon(torch.optim.Muon):
    """PyTorch's Muon with steps of AdamW's size, and with its checkpoints.

    PyTorch's own step always multiplies in bfloat16, which took half of a small model's step on a
    CPU that lacks it. It also reads the rate on the host, so a CUDA graph cannot hold it.
    """

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, lr, weight_decay, adjust_lr_fn="match_rms_adamw")
        device = self.param_groups[0]["params"][0].device.type
        self._dtype = torch.bfloat16 if uses_bfloat16("mixed", device) else torch.float32

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]  # it takes no closure
        (group,) = self.param_groups
        rate, momentum = group["lr"], group["momentum"]
        kept = 1 - rate * group["weight_decay"]
        for matrix in group["params"]:
            if matrix.grad is None:
                continue
            if not self.state[matrix]:
                self.state[matrix]["momentum_buffer"] = torch.zeros_like(matrix)
            average = self.state[matrix]["momentum_buffer"].lerp_(matrix.grad, 1 - momentum)
            direction = _orthogonal(matrix.grad.lerp(average, momentum).to(self._dtype), group)
            size = -0.2 * math.sqrt(max(matrix.shape))
            if isinstance(rate, Tensor):
                matrix.mul_(kept).addcmul_(direction, rate, value=size)
            else:
                matrix.mul_(kept).add_(direction, alpha=rate * size)


def _orthogonal(matrix: Tensor, group: dict[str, Any]) -> Tensor:
    """Push every singular value towards 1, by applying an odd polynomial a few times."""
    if len(matrix) > matrix.shape[1]:  # the Gram matrix of the short side is the cheaper
        return _orthogonal(matrix.T, group).T
    linear, cubic, quintic = group["ns_coefficients"]
    matrix = matrix / matrix.norm().clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(
            gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
