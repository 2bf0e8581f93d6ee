"""The scorers that a study can name. To add one, write its file and list it in SCORERS."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from sortsweep.errors import Invalid, not_among
from sortsweep.parts import plugins, table
from sortsweep.parts.scorers.scorer import Scorer
from sortsweep.parts.tasks import task_of, task_type
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import Tensor, nn

# In the order of the report's rows.
SCORERS: dict[str, type[Scorer]] = table(
    __name__,
    cnn="paper:Cnn",
    transformer="paper:Transformer",
    transformer_s="paper:SmallTransformer",
    transformer_l="paper:LargeTransformer",
    digit_cells="digit_cells:DigitCells",
    jigsaw="jigsaw:Jigsaw",
    backbone="backbones:Backbone",
    mlp="mlp:Mlp",
)


def scorer_of(settings: Settings) -> Scorer:
    """The run's scorer. For a plug-in it is the base class, which holds the usual defaults."""
    return SCORERS.get(settings["scorer"], Scorer).of(settings)


def name_on_task(settings: Settings) -> str:
    """The built-in scorer's name on the cell's task. Raises Invalid if it does not fit."""
    name = settings["scorer"]
    fitting = [other for other, scorer in SCORERS.items() if scorer.fits(task_type(settings))]
    for candidate in (name, SCORERS[name].same_as):
        if candidate in fitting:
            return str(candidate)
    raise Invalid(not_among(name, f"a scorer for {settings['task']}", fitting), "scorer")


def make_scorer(
    settings: Settings, item_shape: Sequence[int], arrays: Arrays | None = None
) -> nn.Module:
    """Build the scorer that `settings` name. See `Scorer.build`."""
    if not plugins.is_plugin(settings["scorer"]):
        return scorer_of(settings).build(task_of(settings), item_shape, arrays)
    scorer: nn.Module = plugins.bound(settings["scorer"], settings)(item_shape=item_shape)
    # Tiles come with their channels last, on which a plug-in's `view` would fail.
    scorer.register_forward_pre_hook(_contiguous)
    return scorer


def _contiguous(_scorer: nn.Module, inputs: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return tuple(items.contiguous() for items in inputs)
