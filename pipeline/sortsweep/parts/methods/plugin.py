"""A user's own sorter or loss function as a method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

from sortsweep.parts import plugins
from sortsweep.parts.methods.method import Method
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from sortcore import Sorter


@dataclass(frozen=True)
class PluginMethod(Method):
    """Its settings are the arguments of the user's code, which is given them from `cell`."""

    cell: Settings
    extras: Settings  # for a loss function's **settings

    @cached_property
    def _loss_function(self) -> Callable[..., Tensor] | None:
        name = self.cell["method"]
        if not plugins.is_loss_function(name):
            return None
        return partial(plugins.bound(name, self.cell, skip=3), **self.extras)

    def sorter(self) -> Sorter:
        import sortcore

        if self._loss_function:
            return sortcore.Sorter()  # it has no weights, and is never called
        sorter: Sorter = plugins.bound(self.cell["method"], self.cell)()
        return sorter

    def loss(
        self, sorter: Sorter, scores: Tensor, keys: Tensor, items: Tensor, ties: str
    ) -> Tensor:
        import torch

        if self._loss_function is None:
            return super().loss(sorter, scores, keys, items, ties)
        loss = self._loss_function(scores, keys, torch.ones_like(scores, dtype=torch.bool))
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.requires_grad):
            given = f"a tensor of shape {tuple(loss.shape)}" if torch.is_tensor(loss) else loss
            raise ValueError(
                f"{self.cell['method']} must return one number as a tensor with a gradient, such "
                f"as losses.mean(), but it returned {given}"
            )
        return loss.reshape(())
