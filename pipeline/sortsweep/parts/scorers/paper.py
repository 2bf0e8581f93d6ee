"""The CNN and the Transformers of the error-free paper."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from sortsweep.parts.scorers.scorer import ScorerWithWidth
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import setting, values
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from torch import nn


class Cnn(ScorerWithWidth):
    title = "CNN"

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        from sortcore.scorers import build_scorer

        return build_scorer("cnn", item_shape, family=task.family, width=self.width)


@dataclass(frozen=True)
class Transformer(ScorerWithWidth):
    title = "Transformer"
    revision = 2
    lr = 1e-4
    families: ClassVar[tuple[str, ...]] = ("fragments", "general")
    same_as: ClassVar[str | None] = "transformer_s"
    architecture: ClassVar[str] = "transformer"

    attention: str = setting(values.choice("a kind of attention", ["within", "released"]), "within")

    @property
    def reads_whole_batch(self) -> bool:
        return self.attention == "released"

    def build(self, task: Task, item_shape: Sequence[int], arrays: Arrays | None) -> nn.Module:
        from sortcore.scorers import build_scorer

        return build_scorer(
            self.architecture,
            item_shape,
            family=task.family,
            width=self.width,
            attention=self.attention,
        )


class SmallTransformer(Transformer):
    title = "Transformer-S"
    families = ("mnist_digits", "svhn", "general")
    same_as = "transformer"
    architecture = "transformer_s"


class LargeTransformer(Transformer):
    title = "Transformer-L"
    families = SmallTransformer.families
    same_as = None
    architecture = "transformer_l"
