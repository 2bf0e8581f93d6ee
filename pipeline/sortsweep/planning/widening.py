"""Winners at the edge of their ranges, and the round that would look beyond it."""

import math
from collections.abc import Iterable
from typing import Any

from sortsweep.errors import Invalid
from sortsweep.experiments.kind import Kind
from sortsweep.store.manifests import ManifestCell

EDGE = 0.05  # of a range, on its own scale
_FURTHER = 10  # the factor by which a logarithmic range is extended


def at_edge(value: Any, extent: dict[str, list[Any]]) -> bool:
    ((scale, bounds),) = extent.items()
    if scale == "choice":
        numbers = len(bounds) > 2 and all(isinstance(bound, int | float) for bound in bounds)
        return numbers and value in (min(bounds), max(bounds))
    low, high, point = (math.log(x) if scale == "log" else x for x in (*bounds, value))
    return bool(min(point - low, high - point) <= EDGE * (high - low))


def advice(cells: Iterable[ManifestCell], kind: Kind) -> str | None:
    """What to add to a study's search, if a wider range might hold a better winner."""
    ranges: dict[str, tuple[str, float, float]] = {}
    for search in (cell.search for cell in cells if cell.search and not cell.baseline):
        for key, value in (search.winner or {}).items():
            if wider := _wider(value, search.space[key], kind, key):
                scale, low, high = ranges.get(key, wider)
                ranges[key] = scale, min(low, wider[1]), max(high, wider[2])
    if not ranges:
        return None
    space = ", ".join(f"{key}: {{{s}: [{a:.6g}, {b:.6g}]}}" for key, (s, a, b) in ranges.items())
    return (
        "A winner is at the edge of its range. To look further and keep the trials so far, add "
        f"this round where the search is defined, to its list `then`: {{space: {{{space}}}}}"
    )


def _wider(
    value: Any, extent: dict[str, list[Any]], kind: Kind, key: str
) -> tuple[str, float, float] | None:
    """The range, extended on the winner's side if the setting can go there."""
    ((scale, bounds),) = extent.items()
    if scale == "choice" or not at_edge(value, extent):
        return None
    low, high = bounds
    is_low = value - low < high - value
    if scale == "log":
        end = low / _FURTHER if is_low else high * _FURTHER
    else:
        end = low - (high - low) if is_low else high + (high - low)
        # Many settings are shares, and few can change their sign.
        end = min(max(end, 0 if low >= 0 else end), 1 if high < 1 else math.inf)
    end = max(round(end), 1) if isinstance(low, int) and scale == "log" else end
    try:
        end = kind.settings[key].parse(end) if key in kind.settings else end
    except Invalid:
        return None
    return None if end in bounds else (scale, min(low, end), max(high, end))
