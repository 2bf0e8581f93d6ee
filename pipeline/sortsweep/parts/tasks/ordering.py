"""The tasks that are scored by how much of the true order a model gets right."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep.parts.tasks.task import Metric, Task
from sortsweep.settings import setting, values
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

WHOLE_SEQUENCES, POSITIONS = Metric("em", "acc_em"), Metric("ew", "acc_ew")
_RELEASED_ITEMS = 5  # the release selects by the order of each sequence's first five items


@dataclass(frozen=True)
class Ordering(Task):
    metrics = (WHOLE_SEQUENCES, POSITIONS)
    selects = POSITIONS  # on long sequences acc_em is near zero, and would select noise

    selection: str = setting(
        values.choice("a selection", ["valid_ew", "released"]),
        "valid_ew",
        always_named=True,
        searchable=False,
    )

    def measure(self, scores: Tensor, keys: Tensor, split: str) -> dict[str, float]:
        found = _accuracies(scores, keys, strict=True)
        if split == "test":
            lenient = _accuracies(scores, keys, strict=False)
            found |= {f"{key}_ties": value for key, value in lenient.items()}
        return {f"{split}_{key}": value for key, value in found.items()}

    def selection_score(self, scores: Tensor, keys: Tensor) -> float:
        if self.selection != "released":
            return super().selection_score(scores, keys)
        first = scores[:, :_RELEASED_ITEMS], keys[:, :_RELEASED_ITEMS]
        return self.measure(*first, "valid")[WHOLE_SEQUENCES.valid]


class FourDigits(Ordering):
    title = "Four-digit MNIST"
    dataset = "mnist"
    source = "digits:FourDigits"
    family = "mnist_digits"

    def training_defaults(self) -> Settings:
        return {"steps": 200_000, "halve_lr_every": 50_000}


class HouseNumbers(Ordering):
    title = "SVHN"
    source = "house_numbers:HouseNumbers"
    family = "svhn"
    whole_items = True

    def training_defaults(self) -> Settings:
        return {"steps": 300_000, "halve_lr_every": 50_000}


class Fragments(Ordering):
    source = "fragments:Fragments"
    family = "fragments"
    lengths = (4, 9)

    def training_defaults(self) -> Settings:
        return {"steps": 50_000 if self.n == 4 else 100_000, "halve_lr_every": 20_000}


class MnistFragments(Fragments):
    title = "MNIST fragments"
    dataset = "mnist"


class Cifar10Fragments(Fragments):
    title = "CIFAR-10 fragments"
    dataset = "cifar10"


class OwnItems(Ordering):
    """Order a user's images or feature vectors by their values."""

    source = "items:WholeItems"
    family = "general"
    whole_items = True

    def training_defaults(self) -> Settings:
        return {"steps": 5_000, "halve_lr_every": 2_000}


def _accuracies(scores: Tensor, keys: Tensor, *, strict: bool) -> dict[str, float]:
    from sortcore import acc_em, acc_ew

    shares = {"em": acc_em(scores, keys, strict=strict), "ew": acc_ew(scores, keys, strict=strict)}
    return {key: round(100 * float(share), 4) for key, share in shares.items()}
