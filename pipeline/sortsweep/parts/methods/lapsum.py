"""LapSum (Struski et al., 2025)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class LapSum(Method):
    title = "LapSum"

    temperature: float = setting(values.positive, 0.1, always_named=True)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.LapSum(self.temperature)
