"""The scores of a task, a user's own among them."""

from __future__ import annotations

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sortsweep.errors import Invalid
from sortsweep.parts import plugins
from sortsweep.settings import optional, values
from sortsweep.settings.values import Settings

if TYPE_CHECKING:
    from torch import Tensor

_MOST_METRICS = 16
_PAIRS_AT_ONCE = 2**22  # a metric may well compare every item of a list with every other


@dataclass(frozen=True)
class Metric:
    """One score of a task. Higher is better.

    Attributes:
        key: Records hold it as valid_<key> and test_<key>.
        label: Its column in cells.csv.
        percent: It runs to 100, and not to 1.
        known_as: Its name in tables, if that is not the label.
        decimals: How many a table shows, unless it is in percent.
    """

    key: str
    label: str
    percent: bool = True
    known_as: str = ""
    decimals: int = field(default=3, compare=False)

    @property
    def title(self) -> str:
        return self.known_as or self.label

    @property
    def valid(self) -> str:
        return f"valid_{self.key}"

    @property
    def test(self) -> str:
        return f"test_{self.key}"

    @property
    def digits(self) -> int:
        return 1 if self.percent else self.decimals


def _parse(value: object) -> str:
    """A list of plug-ins as one text, since a setting is a single value."""
    if values.spelling(value) == "none":
        return "none"
    names = value if isinstance(value, list) else values.text(value).replace(",", " ").split()
    if len(names) > _MOST_METRICS:
        raise Invalid(f"may list {_MOST_METRICS} metrics, but lists {len(names):,}.")
    for name in map(values.text, names):
        plugins.describe(name, "metrics")
    return " ".join(sorted(set(map(values.text, names)))) or "none"


METRICS = optional("metrics", _parse, searchable=False)


def own_metrics(settings: Settings) -> dict[str, Metric]:
    """By the plug-in that computes each."""
    keys = {name: name.split(":")[1].lower() for name, _ in plugins.names_in(settings, ["metrics"])}
    return {name: Metric(key, f"test_{key}", False, known_as=key) for name, key in keys.items()}


def measure_own(
    settings: Settings, lists: Iterable[tuple[Tensor, Tensor]], split: str
) -> dict[str, float]:
    """Each of the user's metrics as a mean over the lists on which it is not NaN.

    `lists` holds scores and keys of shape (count, n), for each length n.
    """
    import torch

    if not (metrics := own_metrics(settings)):
        return {}
    found: dict[str, list[Tensor]] = {name: [] for name in metrics}
    for scores, keys in lists:
        size = max(1, _PAIRS_AT_ONCE // scores.shape[1] ** 2)
        for part, true in zip(scores.split(size), keys.split(size), strict=True):
            for name, results in found.items():
                mask = torch.ones_like(part, dtype=torch.bool)
                result = pkgutil.resolve_name(name)(part.clone(), true.clone(), mask)
                results.append(torch.as_tensor(result, dtype=torch.float64).detach().cpu())
                if results[-1].shape != part.shape[:1]:
                    raise ValueError(
                        f"{name} must return a value for each list, but gave the shape "
                        f"{tuple(results[-1].shape)} for scores of shape {tuple(part.shape)}"
                    )
    means = {name: torch.cat(results).nanmean() for name, results in found.items()}
    return {f"{split}_{metrics[name].key}": float(f"{mean:.7g}") for name, mean in means.items()}
