"""The built-in scorers by name. Planning imports this, so torch is imported late."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sortsweep import values
from sortsweep.experiments.kind import Setting
from sortsweep.tasks import task_spec
from sortsweep.values import Settings

if TYPE_CHECKING:
    from torch import nn

SETTINGS = {
    "width": Setting(values.number(above=0, at_most=16), 1.0),
    "attention": Setting(values.choice("a kind of attention", ["within", "released"]), "within"),
}


@dataclass(frozen=True)
class ScorerSpec:
    """What planning knows about a scorer.

    Attributes:
        revision: Raise it when results change by more than rounding.
        settings: The keys of SETTINGS that it reads.
        lr: Its default learning rate.
    """

    revision: int
    settings: tuple[str, ...]
    lr: float
    build: Callable[[Settings, Sequence[int]], nn.Module]


def _from_paper(settings: Settings, item_shape: Sequence[int]) -> nn.Module:
    from sortcore.scorers import build_scorer

    return build_scorer(
        settings["scorer"],
        item_shape,
        family=task_spec(settings["task"]).family,
        width=settings.get("width", 1.0),
        attention=settings.get("attention", "within"),
    )


SCORERS = {
    "cnn": ScorerSpec(1, ("width",), 10**-3.5, _from_paper),
    "transformer": ScorerSpec(1, ("width", "attention"), 1e-4, _from_paper),
    "transformer_s": ScorerSpec(1, ("width", "attention"), 1e-4, _from_paper),
    "transformer_l": ScorerSpec(1, ("width", "attention"), 1e-4, _from_paper),
}


def make_scorer(settings: Settings, item_shape: Sequence[int]) -> nn.Module:
    """Build the scorer that `settings` name, with fresh weights from torch's global generator."""
    return SCORERS[settings["scorer"]].build(settings, item_shape)
