"""The tasks that are scored by how much of the true order a model gets right."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from sortsweep.errors import Invalid
from sortsweep.parts.tasks.lengths import other_lengths
from sortsweep.parts.tasks.metrics import Metric
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import setting, values
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

WHOLE_SEQUENCES, POSITIONS = Metric("em", "acc_em"), Metric("ew", "acc_ew")
TIES_SHUFFLED = "test_shuffled_em"
_RELEASED_ITEMS = 5  # the release selects by the order of each sequence's first five items
_KEYS_AT_ONCE = 2**19


@dataclass(frozen=True)
class Ordering(Task):
    metrics = (WHOLE_SEQUENCES, POSITIONS)

    # On long sequences acc_em is near zero, and would select noise.
    selection: str = setting(values.name, POSITIONS.valid, searchable=False)

    @classmethod
    def checked_selection(cls, given: Settings) -> str:
        if given.get("selection") != "released":
            return super().checked_selection(given)
        super().checked_selection(given | {"selection": cls.selection})
        return "released"

    def measure(self, scores: Tensor, keys: Tensor, split: str) -> dict[str, float]:
        strict = self.is_strict(keys)
        found = _accuracies(scores, keys, strict=strict)
        if split == "test":
            # Equal scores stand in the order given, as they do for the strict score.
            places = scores.argsort(stable=True).argsort().where(~scores.isnan(), scores)
            lenient = _accuracies(places, keys, strict=False) if strict else found
            found |= {f"{key}_ties": value for key, value in lenient.items()}
        return {f"{split}_{key}": value for key, value in found.items()}

    def is_strict(self, keys: Tensor) -> bool:
        """Whether items with equal keys must stay in the order given, as in the paper."""
        return True

    def selection_score(self, scores: Tensor, keys: Tensor, valid: dict[str, float]) -> float:
        if self.selection != "released":
            return super().selection_score(scores, keys, valid)
        first = scores[:, :_RELEASED_ITEMS], keys[:, :_RELEASED_ITEMS]
        return self.measure(*first, "valid")[WHOLE_SEQUENCES.valid]


class FourDigits(Ordering):
    title = "Four-digit MNIST"
    dataset = "mnist"
    source = "digits:FourDigits"
    family = "mnist_digits"

    def training_defaults(self) -> Settings:
        return {"steps": 200_000, "halve_lr_every": 50_000}

    def measure(self, scores: Tensor, keys: Tensor, split: str) -> dict[str, float]:
        found = super().measure(scores, keys, split)
        if split == "test":
            chances = map(_chance_with_ties_shuffled, _parts(scores), _parts(keys))
            found[TIES_SHUFFLED] = round(100 * sum(chances) / len(keys), 4)
        return found


class HouseNumbers(Ordering):
    title = "SVHN"
    source = "house_numbers:HouseNumbers"
    family = "svhn"
    whole_items = True

    def training_defaults(self) -> Settings:
        return {"steps": 300_000, "halve_lr_every": 50_000}


def _grids(side: int) -> tuple[int, ...]:
    """The numbers of tiles that leave each at least 2 pixels a side."""
    return tuple(across**2 for across in range(2, side // 2 + 1))


class Fragments(Ordering):
    source = "fragments:Fragments"
    family = "fragments"
    lengths: ClassVar[tuple[int, ...]]

    @classmethod
    def choose(cls, given: Settings) -> Settings:
        chosen = super().choose(given)
        name, n = chosen["task"], chosen["n"]
        if n not in cls.lengths:
            squares = f"a square number from {cls.lengths[0]} to {cls.lengths[-1]}"
            raise Invalid(f"must be {squares} on {name}, but is {n}.", "n")
        if other_lengths(chosen):
            message = f"cannot be used on {name}, whose tiles change their size with n."
            raise Invalid(message, "also_test_n")
        return chosen

    def training_defaults(self) -> Settings:
        return {"steps": 50_000 if self.n == 4 else 100_000, "halve_lr_every": 20_000}

    def check_data(self, facts: Mapping[str, Any]) -> None:
        super().check_data(facts)
        if (side := facts["item_shape"][-1] // math.isqrt(self.n)) < self.downscale:
            raise Invalid(f"is {self.downscale}, but a tile has {side} pixels a side.", "downscale")


class MnistFragments(Fragments):
    title = "MNIST fragments"
    dataset = "mnist"
    lengths = _grids(28)


class Cifar10Fragments(Fragments):
    title = "CIFAR-10 fragments"
    dataset = "cifar10"
    lengths = _grids(32)


class OwnItems(Ordering):
    """Order a user's images or feature vectors by their values."""

    source = "items:WholeItems"
    family = "general"
    whole_items = True

    def training_defaults(self) -> Settings:
        return {"steps": 5_000, "halve_lr_every": 2_000}

    def is_strict(self, keys: Tensor) -> bool:
        # No scorer can know in which order equal values were drawn.
        return all(bool(part.sort().values.diff().ne(0).all()) for part in _parts(keys))

    @classmethod
    def tested_on(cls, facts: Mapping[str, Any]) -> str | None:
        if "test" not in facts:
            return None
        return f"{facts['test']:,} test items" + (", ties allowed" if facts.get("ties") else "")


def _parts(lists: Tensor) -> tuple[Tensor, ...]:
    """A few lists at a time: sorting 10,000 long ones at once would take gigabytes."""
    return tuple(lists.split(max(1, _KEYS_AT_ONCE // lists.shape[1])))


def _chance_with_ties_shuffled(scores: Tensor, keys: Tensor) -> float:
    """How many lists are right on average, if equal keys must stand in a random order."""
    import torch

    ordered = keys.sort().values
    predicted = keys.gather(1, scores.argsort(stable=True))
    is_right = predicted.eq(ordered).all(1) & ~scores.isnan().any(1)
    # Counting 1, 2, ... m through each m equal keys multiplies to their m! orders.
    counts = torch.ones_like(keys).cumsum(1) - torch.searchsorted(ordered, ordered)
    return float((is_right / counts.double().prod(1)).sum())


def _accuracies(scores: Tensor, keys: Tensor, *, strict: bool) -> dict[str, float]:
    from sortcore import acc_em, acc_ew

    parts = list(zip(_parts(scores), _parts(keys), strict=True))
    shares = {
        key: sum(float(share(*part, strict=strict)) * (len(part[1]) / len(keys)) for part in parts)
        for key, share in (("em", acc_em), ("ew", acc_ew))
    }
    return {key: round(100 * share, 4) for key, share in shares.items()}
