"""The built-in scorers by name. Planning imports this, so torch is imported late."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from sortsweep.errors import Invalid
from sortsweep.parts.scorers import backbones
from sortsweep.parts.scorers.backbones import attachment
from sortsweep.parts.tasks import task_spec
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn

__all__ = ["SCORERS", "SETTINGS", "ScorerSpec", "attachment", "check_data", "make_scorer"]


def _levels(value: object) -> int:
    levels: int = values.integer(at_least=0, at_most=4096)(value)
    if levels == 1:
        raise Invalid("must be 0, for a linear output, or at least 2.")
    return levels


SETTINGS = {
    "width": Setting(values.number(above=0, at_most=16), 1.0),
    "attention": Setting(values.choice("a kind of attention", ["within", "released"]), "within"),
    "backbone": Setting(values.choice("a backbone", backbones.NAMES), "resnet18"),
    # No default: a download has to be asked for, and random weights are seldom what is meant.
    "backbone_weights": Setting(backbones.parse_weights),
    "frozen": Setting(values.flag, True),
    "levels": Setting(_levels, 32),
    "rounds": Setting(values.integer(at_least=0, at_most=100), 6),
    "snap": Setting(values.flag, True),
}


@dataclass(frozen=True)
class ScorerSpec:
    """What planning knows about a scorer.

    Attributes:
        revision: Raise it when results change by more than rounding.
        settings: The keys of SETTINGS that it reads.
        lr: Its default learning rate.
        build: Takes the arguments of `make_scorer`.
        images_only: It cannot score feature vectors.
        own_recipe: It is ours, so its training has no protocol of the paper's to fall short of.
        fixed_length: A trained model scores only sequences of its own n.
        check_side: Raises Invalid if it cannot read the data set's images, given their side.
    """

    revision: int
    settings: tuple[str, ...]
    lr: float
    build: Callable[[Settings, Sequence[int], Arrays | None], nn.Module]
    images_only: bool = False
    own_recipe: bool = False
    fixed_length: bool = False
    check_side: Callable[[Settings, int], None] | None = None


def _from_paper(settings: Settings, item_shape: Sequence[int], _arrays: Arrays | None) -> nn.Module:
    from sortcore.scorers import build_scorer

    return build_scorer(
        settings["scorer"],
        item_shape,
        family=task_spec(settings["task"]).family,
        width=settings.get("width", 1.0),
        attention=settings.get("attention", "within"),
    )


def _digit_cells(
    settings: Settings, item_shape: Sequence[int], _arrays: Arrays | None
) -> nn.Module:
    from sortcore.scorers import DigitCellScorer

    return DigitCellScorer(
        item_shape, **{key: settings[key] for key in ("width", "levels", "snap")}
    )


def _check_digits(settings: Settings, side: int) -> None:
    if side % (factor := settings["downscale"]):
        raise Invalid(f"must divide a digit's {side} pixels, but is {factor}.", "downscale")


def _jigsaw(settings: Settings, item_shape: Sequence[int], _arrays: Arrays | None) -> nn.Module:
    from sortcore.scorers import JigsawScorer

    return JigsawScorer(
        item_shape, **{key: settings[key] for key in ("n", "width", "rounds", "snap")}
    )


def _check_tiles(settings: Settings, side: int) -> None:
    if side // math.isqrt(settings["n"]) < 2 * (factor := settings["downscale"]):
        raise Invalid(f"is {factor}, which leaves a tile fewer than 2 pixels a side.", "downscale")


SCORERS = {
    "cnn": ScorerSpec(1, ("width",), 10**-3.5, _from_paper),
    "transformer": ScorerSpec(2, ("width", "attention"), 1e-4, _from_paper),
    "transformer_s": ScorerSpec(2, ("width", "attention"), 1e-4, _from_paper),
    "transformer_l": ScorerSpec(2, ("width", "attention"), 1e-4, _from_paper),
    "digit_cells": ScorerSpec(
        1,
        ("width", "levels", "snap"),
        5e-3,
        _digit_cells,
        own_recipe=True,
        check_side=_check_digits,
    ),
    "jigsaw": ScorerSpec(
        1,
        ("width", "rounds", "snap"),
        5e-3,
        _jigsaw,
        own_recipe=True,
        fixed_length=True,
        check_side=_check_tiles,
    ),
    "backbone": ScorerSpec(
        1, ("backbone", "backbone_weights", "frozen"), 1e-4, backbones.build, images_only=True
    ),
}


def check_data(settings: Settings, facts: Mapping[str, Any]) -> None:
    """Raise Invalid if the scorer cannot read the items that `facts` describe."""
    spec = SCORERS[settings["scorer"]]
    if spec.images_only and len(facts["item_shape"]) != 3:
        raise Invalid(f"needs images, but {settings['task']} has feature vectors.", "scorer")
    if spec.check_side:
        spec.check_side(settings, facts["item_shape"][-1])


def make_scorer(
    settings: Settings, item_shape: Sequence[int], arrays: Arrays | None = None
) -> nn.Module:
    """Build the scorer that `settings` name, drawing from torch's global generator.

    Args:
        arrays: The run's arrays, if it is about to be trained: a backbone then gets its starting
            weights. Without them this builds the architecture alone, and reads and fetches nothing.
    """
    return SCORERS[settings["scorer"]].build(settings, item_shape, arrays)
