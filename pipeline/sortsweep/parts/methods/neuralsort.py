"""NeuralSort (Grover et al., 2019)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class NeuralSort(Method):
    title = "NeuralSort"

    temperature: float = setting(values.positive, 1.0, always_named=True)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.NeuralSort(self.temperature)
