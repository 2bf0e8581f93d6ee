"""SoftSort (Prillo and Eisenschlos, 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class SoftSort(Method):
    title = "SoftSort"

    temperature: float = setting(values.positive, 1.0, always_named=True)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.SoftSort(self.temperature)
