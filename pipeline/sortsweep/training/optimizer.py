"""A run's optimiser: AdamW, SGD, a user's own, or Muon for the hidden matrices."""

from collections.abc import Iterable
from numbers import Real
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.parts import plugins
from sortsweep.settings.values import Settings
from sortsweep.training.muon import Muon
from sortsweep.training.recipe import Recipe

_MOMENTUM = 0.9


def can_be_captured(recipe: Recipe) -> bool:
    """Whether the optimiser reads its rate from a tensor, as a CUDA graph needs."""
    return recipe.optimizer in ("adamw", "muon")


class Optimizer:
    """With `rate`, a tensor of shape () on the device holds the learning rate.

    A plug-in takes its arguments from `settings`.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        recipe: Recipe,
        rate: Tensor | None = None,
        settings: Settings | None = None,
    ) -> None:
        self._recipe, self._settings = recipe, settings or {}
        self._rate = rate if rate is not None and can_be_captured(recipe) else recipe.lr
        self._parameters = [parameter for parameter in parameters if parameter.requires_grad]
        hidden = []
        if recipe.optimizer == "muon":
            hidden = [weight for weight in self._parameters if _has_dense_rows(weight)][:-1]
        self._matrices = {weight: _as_matrix(weight.detach()) for weight in hidden}
        options: dict[str, Any] = {"lr": recipe.lr, "weight_decay": recipe.weight_decay}
        rest = [parameter for parameter in self._parameters if parameter not in self._matrices]
        # By their keys in a checkpoint.
        self._parts = {"optimizer": self._built(rest, options)}
        if hidden:
            self._parts["muon"] = Muon(self._matrices.values(), **options)
        self._factor = None
        if plugins.is_plugin(recipe.schedule):
            self._factor = plugins.bound(recipe.schedule, self._settings, skip=1)

    def _built(self, parameters: list[Tensor], options: dict[str, Any]) -> torch.optim.Optimizer:
        name = self._recipe.optimizer
        if name == "sgd":
            return torch.optim.SGD(parameters, momentum=_MOMENTUM, **options)
        if not plugins.is_plugin(name):
            return torch.optim.AdamW(parameters, fused=True, **options)
        built = plugins.bound(name, self._settings, skip=1)(parameters, lr=self._recipe.lr)
        if not isinstance(built, torch.optim.Optimizer):
            raise TypeError(f"{name} must return a torch.optim.Optimizer, but returned {built!r}")
        return built

    def schedule(self, number: int) -> None:
        """Take the learning rate of step `number`."""
        recipe = self._recipe
        if self._factor is None:
            rate = recipe.learning_rate(number)
        else:
            factor = self._factor(recipe.share_done(number))
            if not (isinstance(factor, Real | Tensor) and float(factor) >= 0):
                raise ValueError(
                    f"{recipe.schedule} must return a number from 0 up, not {factor!r}"
                )
            rate = recipe.lr * float(factor)
        if isinstance(self._rate, Tensor):
            self._rate.fill_(rate)
        else:
            self._rate = rate

    def step(self) -> None:
        """Use up the gradients."""
        if clip := self._recipe.clip:
            nn.utils.clip_grad_norm_(self._parameters, clip, foreach=True)
        for weight, matrix in self._matrices.items():
            matrix.grad = None if weight.grad is None else _as_matrix(weight.grad)
        # The fused kernel can always be captured, but AdamW wants to be told, and only then.
        capturing = self._parameters[0].is_cuda and torch.cuda.is_current_stream_capturing()
        groups = [group for part in self._parts.values() for group in part.param_groups]
        before = [{k: group[k] for k in ("lr", "capturable") if k in group} for group in groups]
        for group in groups:
            # A plug-in's groups may have rates of their own, which keep their proportion.
            share = group["lr"] / self._recipe.lr
            group["lr"] = self._rate if share == 1 else self._rate * share
            group |= {"capturable": True} if capturing and "capturable" in group else {}
        try:
            for part in self._parts.values():
                part.step()
        finally:
            for group, own in zip(groups, before, strict=True):
                group.update(own.items())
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
