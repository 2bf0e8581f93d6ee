"""How a cell departs from the protocol of its paper, and the one place that words it."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

Value = int | float | str

# Any other setting is a count, and reads as "600 steps, not 50,000".
_WORDING = {
    "task": "the task {ours}, not {papers}",
    "batch_size": "{ours} sequences a batch, not {papers}",
    "halve_lr_every": "a rate that halves every {ours} steps, not {papers}",
    "weight_decay": "a weight decay of {ours}, not {papers}",
    "width": "{ours} times the scorer's width",
    "downscale": "images downscaled by {ours}",
    "shift": "random shifts of {ours} px in training",
    "image_warp": "random warps of {ours} px in training",
    "network": "the {ours} network",
    "attention": "attention set to {ours}, not {papers}",
    "steepness": "a steepness of {ours}, not {papers}",
    "log10_lr": "a log₁₀ lr of {ours}, not {papers}",
    "hard_weight": "λ = {ours}, not {papers}",
    "optimizer": "the {ours} optimiser",
    "schedule": "the {ours} schedule",
    "clip": "gradients clipped at {ours}",
    "steepening": "a steepness that changes {ours}-fold",
    "anneal": "annealing ({ours})",
    "max_n": "lengths up to {ours}, not {papers}",
    "max_seconds": "a cap of {ours} s, not {papers}",
    "max_megabytes": "a cap of {ours} MB, not {papers}",
}


class Departure(NamedTuple):
    """`setting` is a key of a study, or the size of a split, such as `test_images`."""

    setting: str
    ours: Value
    papers: Value


def departures_from(protocol: Mapping[str, Value], ours: Mapping[str, Value]) -> list[Departure]:
    """In either direction. A setting that `ours` lacks does not apply to it."""
    return [
        Departure(key, ours[key], value)
        for key, value in protocol.items()
        if ours.get(key, value) != value
    ]


def in_words(departures: Iterable[Departure]) -> list[str]:
    """A phrase for each setting, with the span of its values if several cells are meant."""
    by_setting: dict[str, list[Departure]] = {}
    for departure in departures:
        by_setting.setdefault(departure.setting, []).append(departure)
    return [
        _WORDING.get(setting, "{ours} {unit}, not {papers}").format(
            ours=span(each.ours for each in alike),
            papers=span(each.papers for each in alike),
            unit=setting.replace("_", " "),
        )
        for setting, alike in by_setting.items()
    ]


def span(values: Iterable[Value]) -> str:
    """Such as "20", "10 or 20" or "4 to 20"."""
    found = sorted(set(values))
    if isinstance(found[0], str):
        return " or ".join(map(str, found))
    texts = [f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value:.4g}" for value in found]
    return " or ".join(texts) if len(texts) < 3 else f"{texts[0]} to {texts[-1]}"
