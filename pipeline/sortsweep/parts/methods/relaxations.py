"""The sorters that are no networks."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.methods.method import RANK_LOSS, Method
from sortsweep.settings import setting, values

if TYPE_CHECKING:
    from sortcore import Sorter


@dataclass(frozen=True)
class NeuralSort(Method):
    """NeuralSort (Grover et al., 2019)."""

    title = "NeuralSort"
    trains_on = "position CE"

    temperature: float = setting(values.positive, 1.0)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.NeuralSort(self.temperature)


@dataclass(frozen=True)
class SoftSort(Method):
    """SoftSort (Prillo and Eisenschlos, 2020)."""

    title = "SoftSort"

    temperature: float = setting(values.positive, 1.0)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.SoftSort(self.temperature)


@dataclass(frozen=True)
class Sinkhorn(Method):
    """Sorting as optimal transport (Cuturi et al., 2019)."""

    title = "Sinkhorn Sort"

    epsilon: float = setting(values.positive, 0.005)
    max_iterations: int = setting(values.count(100_000), 6)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.SinkhornSort(self.epsilon, max_iterations=self.max_iterations)


@dataclass(frozen=True)
class FastSort(Method):
    """Fast Sort (Blondel et al., 2020)."""

    title = "Fast Sort & Rank"
    trains_on = RANK_LOSS

    strength: float = setting(values.positive, 1.0)
    regularizer: str = setting(values.choice("a regularizer", ["l2", "kl"]), "l2")

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.FastSort(self.strength, regularizer=self.regularizer)


@dataclass(frozen=True)
class LapSum(Method):
    """LapSum (Struski et al., 2025)."""

    title = "LapSum"
    trains_on = "item CE"

    temperature: float = setting(values.positive, 0.1)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.LapSum(self.temperature)
