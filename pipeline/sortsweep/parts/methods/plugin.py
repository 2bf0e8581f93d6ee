"""A user's own sorter or loss function as a method."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Self

from sortsweep.parts import plugins
from sortsweep.parts.methods import relaxations
from sortsweep.parts.methods.method import MATRIX_LOSS, OWN_LOSS, RANK_LOSS, Method
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor, nn

    from sortcore import Sorter


@dataclass(frozen=True)
class PluginMethod(Method):
    """Its settings are the arguments of the user's code, which is given them from `cell`."""

    cell: Settings
    extras: Settings  # for a loss function's **settings

    @cached_property
    def loss_function(self) -> Callable[..., Tensor] | None:
        name = self.cell["method"]
        if not plugins.is_loss_function(name):
            return None
        return partial(plugins.bound(name, self.cell, skip=3), **self.extras)

    def changed(self, settings: Settings, progress: float = 0.0) -> Self:
        told = {"progress": progress} if self.loss_function else {}
        return replace(self, cell=self.cell | settings | told)

    def sorter(self) -> Sorter:
        import sortcore

        if self.loss_function:
            return sortcore.Sorter()  # it has no weights, and is never called
        sorter: Sorter = plugins.bound(self.cell["method"], self.cell)()
        return sorter

    def details(self, sorter: nn.Module) -> dict[str, str]:
        names = {"loss", "batch_loss", "_list_losses"}
        definers = [base for base in type(sorter).__mro__ if vars(base).keys() & names]
        if self.loss_function or not definers[0].__module__.startswith("sortcore."):
            return {"loss": OWN_LOSS}
        if inherited := getattr(relaxations, definers[0].__name__, None):
            return {"loss": inherited.trains_on}
        is_adapting_network = sorter._adapts and hasattr(sorter, "_run_network")
        on_matrix = sorter.has_permutation and not is_adapting_network
        return {"loss": MATRIX_LOSS if on_matrix else RANK_LOSS}

    def loss(
        self, sorter: Sorter, scores: Tensor, keys: Tensor, items: Tensor, ties: str
    ) -> Tensor:
        import torch

        if self.loss_function is None:
            return super().loss(sorter, scores, keys, items, ties)
        loss = self.loss_function(scores, keys, torch.ones_like(scores, dtype=torch.bool))
        if not (torch.is_tensor(loss) and loss.numel() == 1 and loss.requires_grad):
            given = f"a tensor of shape {tuple(loss.shape)}" if torch.is_tensor(loss) else loss
            raise ValueError(
                f"{self.cell['method']} must return one number as a tensor with a gradient, such "
                f"as losses.mean(), but it returned {given}"
            )
        return loss.reshape(())
