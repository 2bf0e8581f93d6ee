"""Sorting as optimal transport (Cuturi et al., 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class Sinkhorn(Method):
    title = "Sinkhorn Sort"

    epsilon: float = setting(values.positive, 0.005, always_named=True)
    max_iterations: int = setting(values.count(100_000), 6, always_named=True)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.SinkhornSort(self.epsilon, max_iterations=self.max_iterations)
