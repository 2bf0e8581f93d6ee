"""The swap networks: Diffsort with each of its sigmoids, and the error-free network."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sortsweep.parts.methods.method import Method
from sortsweep.settings import setting, values
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

    from sortcore import Sorter

_LENGTHS = (3, 5, 7, 9, 15, 32)
# The optimal sigmoid's are the paper's (Table 20). The rest are unconfirmed: docs/protocol.md.
_STEEPNESS = {
    "logistic": (79, 30, 33, 54, 32, 128),
    "logistic_art": (15, 20, 13, 34, 16, 29),
    "reciprocal": (14, 60, 69, 44, 120, 1140),
    "cauchy": tuple(round(math.pi * value, 1) for value in (14.5, 51, 71, 15, 40, 169)),
    "optimal": (6, 20, 29, 32, 25, 124),
}
NOMINAL_STEEPNESS = 10.0  # where the lists have no one length


def _learns_an_order(cell: Settings) -> bool:
    return bool(cell["kind"] == "sorting")


def starting_steepness(sigmoid: str, n: int) -> float:
    """The starting point at the listed length whose ratio to `n` is nearest to 1."""
    nearest = min(_LENGTHS, key=lambda length: abs(math.log(length / n)))
    return float(_STEEPNESS[sigmoid][_LENGTHS.index(nearest)])


@dataclass(frozen=True)
class DiffSort(Method):
    steepness: float = setting(values.positive)
    sigmoid: str = setting(values.choice("a sigmoid", _STEEPNESS), "optimal")
    network: str = setting(values.choice("a network", ["odd_even", "bitonic"]), "odd_even")
    steepening: float = setting(values.number(above=0, at_most=1e6), 1.0, only_if=_learns_an_order)

    @classmethod
    def choose(cls, given: Settings) -> Settings:
        start = NOMINAL_STEEPNESS
        if "n" in given:
            start = starting_steepness(given.get("sigmoid", cls.sigmoid), given["n"])
        return super().choose({"steepness": start} | given)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.DiffSort(self.steepness, sigmoid=self.sigmoid, network=self.network)


class Logistic(DiffSort):
    title = "Diffsort, logistic"
    fixed: ClassVar[Settings] = {"sigmoid": "logistic"}


class LogisticArt(DiffSort):
    title = "Diffsort, logistic with ART"
    fixed: ClassVar[Settings] = {"sigmoid": "logistic_art"}


class Reciprocal(DiffSort):
    title = "Diffsort, reciprocal"
    fixed: ClassVar[Settings] = {"sigmoid": "reciprocal"}


class Cauchy(DiffSort):
    title = "Diffsort, Cauchy"
    fixed: ClassVar[Settings] = {"sigmoid": "cauchy"}


class Optimal(DiffSort):
    title = "Diffsort, optimal"
    fixed: ClassVar[Settings] = {"sigmoid": "optimal"}


@dataclass(frozen=True)
class ErrorFree(DiffSort):
    title = "Error-free"

    hard_weight: float = setting(values.number(at_least=0), 0.1, only_if=_learns_an_order)

    def sorter(self) -> Sorter:
        import sortcore

        return sortcore.ErrorFreeSort(self.steepness, sigmoid=self.sigmoid, network=self.network)

    def loss(
        self, sorter: Sorter, scores: Tensor, keys: Tensor, items: Tensor, ties: str
    ) -> Tensor:
        import sortcore

        if not self.hard_weight:
            return super().loss(sorter, scores, keys, items, ties)
        assert isinstance(sorter, sortcore.ErrorFreeSort)
        return sorter.objective(scores, keys, items, hard_weight=self.hard_weight, ties=ties)
