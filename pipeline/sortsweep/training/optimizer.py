"""A run's optimiser: AdamW, or Muon for the hidden matrices and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.training.recipe import Recipe


class Optimizer:
    def __init__(self, parameters: Iterable[Tensor], recipe: Recipe) -> None:
        self._recipe = recipe
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        hidden = []
        if recipe.optimizer == "muon":
            hidden = [weight for weight in self._parameters if _has_dense_rows(weight)][:-1]
        self._matrices = {weight: _as_matrix(weight.detach()) for weight in hidden}
        options: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay}
        rest = [parameter for parameter in self._parameters if parameter not in self._matrices]
        # By their keys in a checkpoint.
        self._parts: dict[str, torch.optim.Optimizer] = {
            "optimizer": torch.optim.AdamW(rest, fused=True, **options)
        }
        if hidden:
            matrices = self._matrices.values()
            self._parts["muon"] = torch.optim.Muon(
                matrices, adjust_lr_fn="match_rms_adamw", **options
            )

    def step(self, number: int) -> None:
        """Use up the gradients of step `number`."""
        if clip := self._recipe.clip:
            nn.utils.clip_grad_norm_(self._parameters, clip, foreach=True)
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        for part in self._parts.values():
            part.param_groups[0]["lr"] = self._recipe.learning_rate(number)
            part.step()
        for parameter in self._parameters:
            parameter.grad = None

    def state(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])


def _has_dense_rows(weight: Tensor) -> bool:
    return weight.ndim > 1 and weight.stride(0) * len(weight) == weight.numel()


def _as_matrix(weight: Tensor) -> Tensor:
    """A view, since Muon takes no convolution's kernel. Its gradient has the same strides."""
    columns = weight.numel() // len(weight)
    return weight.as_strided((len(weight), columns), (columns, 1))
