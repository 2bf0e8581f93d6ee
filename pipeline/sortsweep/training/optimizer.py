"""A run's optimiser: AdamW, or Muon for the hidden matrices and AdamW for the rest."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.training.muon import Muon
from sortsweep.training.recipe import Recipe


class Optimizer:
    """With `rate`, a tensor of shape () on the device holds the learning rate."""

    def __init__(
        self, parameters: Iterable[Tensor], recipe: Recipe, rate: Tensor | None = None
    ) -> None:
        self._recipe = recipe
        self._rate: float | Tensor = recipe.lr if rate is None else rate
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
            self._parts["muon"] = Muon(self._matrices.values(), **options)

    def schedule(self, number: int) -> None:
        """Take the learning rate of step `number`."""
        if isinstance(self._rate, Tensor):
            self._rate.fill_(self._recipe.learning_rate(number))
        else:
            self._rate = self._recipe.learning_rate(number)

    def step(self) -> None:
        """Use up the gradients."""
        if clip := self._recipe.clip:
            nn.utils.clip_grad_norm_(self._parameters, clip, foreach=True)
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        # The fused kernel can always be captured, but AdamW wants to be told, and only then.
        capturing = self._parameters[0].is_cuda and torch.cuda.is_current_stream_capturing()
        for part in self._parts.values():
            part.param_groups[0].update(lr=self._rate, capturable=capturing)
            try:
                part.step()
            finally:
                part.param_groups[0].update(lr=self._recipe.lr, capturable=False)
        self.drop_gradients()

    def drop_gradients(self) -> None:
        for parameter in (*self._parameters, *self._matrices.values()):
            parameter.grad = None

    def moments(self) -> list[Tensor]:
        """The tensors that a step changes, other than the weights."""
        states = (state for part in self._parts.values() for state in part.state.values())
        return [tensor for state in states for tensor in state.values()]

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
