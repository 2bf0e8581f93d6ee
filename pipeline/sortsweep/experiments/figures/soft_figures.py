"""The data of the figures and claims about Fast Sort's strength ε."""

import math
from typing import Any

import torch
from torch import Tensor

import sortcore
from sortsweep.settings.values import Settings
from sortsweep.trial import Result

_EXAMPLE = (0.0, 3.0, 1.0, 2.2, -0.6)
_LENGTH = 10
_CHECKED_POWERS = range(-9, 10)
_ROWS, _OUTLIERS, _TRIM = 40, 10, 12


def operators(settings: Settings) -> Result:
    """The paths of one list's sorted values and ranks, and their limits on many random lists."""
    generator = torch.Generator().manual_seed(settings["seed"])
    lists = torch.randn(settings["lists"], _LENGTH, generator=generator)
    strengths = torch.logspace(-2, 2, 81).tolist()
    paths, checks = {}, {}
    for regularizer in ("l2", "kl"):
        sorters = [sortcore.FastSort(strength, regularizer=regularizer) for strength in strengths]
        paths[regularizer] = {
            name: [_rounded(getattr(sorter, name)(torch.tensor(_EXAMPLE))) for sorter in sorters]
            for name in ("sort", "rank")
        }
        checks[regularizer] = _check(lists, regularizer)
    return Result(
        {},
        details={
            "example": _EXAMPLE,
            "strengths": strengths,
            "paths": paths,
            "length": _LENGTH,
            "checked": [10.0**power for power in _CHECKED_POWERS],
            "checks": checks,
        },
    )


def _check(lists: Tensor, regularizer: str) -> dict[str, Any]:
    """At each strength, the largest distance from either limit, and the largest inversion."""
    ascending, order = lists.sort()
    hard = torch.cat([ascending, order.argsort() + 1], 1)
    centre = lists.mean(1, keepdim=True)
    if regularizer == "kl":
        centre = math.log(_LENGTH) - (-lists).logsumexp(1, keepdim=True)
    mean = torch.cat([centre.expand_as(lists), torch.full_like(lists, (_LENGTH + 1) / 2)], 1)
    found: dict[str, list[float]] = {"from_hard": [], "from_mean": [], "inversion": []}
    for power in _CHECKED_POWERS:
        sorter = sortcore.FastSort(10.0**power, regularizer=regularizer)
        values, ranks = sorter.sort(lists), sorter.rank(lists)
        soft = torch.cat([values, ranks], 1)
        rises = torch.cat([values.diff(), ranks.gather(1, order).diff()], 1)
        found["from_hard"].append(float((soft - hard).abs().max()))
        found["from_mean"].append(float((soft - mean).abs().max()))
        found["inversion"].append(max(0.0, -float(rises.min())))
    return found


def trimmed_objective(settings: Settings) -> Result:
    """Soft least trimmed squares for a line through the origin, on points of which some are off."""
    generator = torch.Generator().manual_seed(settings["seed"])
    x, noise = torch.randn(2, _ROWS, generator=generator)
    y = x + 0.2 * noise
    y[:_OUTLIERS] -= 5 * x[:_OUTLIERS]
    slopes = torch.linspace(-5, 3, 81)
    losses = (y - slopes[:, None] * x).square() / 2
    at_truth = (y - x).square() / 2

    def objective(values: Tensor, strength: float) -> Tensor:
        return sortcore.trimmed_mean(values, _TRIM, sorter=sortcore.FastSort(strength))

    def limits(values: Tensor) -> dict[str, Any]:
        kept = values.sort().values[..., : _ROWS - _TRIM]
        return {"trimmed": kept.mean(-1).tolist(), "plain": values.mean(-1).tolist()}

    strengths = torch.logspace(-3, 4, 57).tolist()
    return Result(
        {},
        details={
            **{"rows": _ROWS, "outliers": _OUTLIERS, "trim": _TRIM, "strengths": strengths},
            "objective": [float(objective(at_truth, strength)) for strength in strengths],
            "limits": limits(at_truth),
            "slopes": _rounded(slopes),
            "by_slope": {f"{s:g}": _rounded(objective(losses, s)) for s in (0.3, 1, 3)},
            "limits_by_slope": limits(losses),
        },
    )


def _rounded(values: Tensor) -> list[float]:
    return [round(value, 4) for value in values.tolist()]
