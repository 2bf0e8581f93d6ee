"""Fast Sort (Blondel et al., 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class FastSort(Method):
    title = "Fast Sort & Rank"

    strength: float = setting(values.positive, 1.0, always_named=True)
    regularizer: str = setting(
        values.choice("a regularizer", ["l2", "kl"]), "l2", always_named=True
    )

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.FastSort(self.strength, regularizer=self.regularizer)
