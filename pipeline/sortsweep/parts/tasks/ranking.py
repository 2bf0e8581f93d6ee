"""The task of ranking data: put the best items of each list first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from sortsweep.parts.tasks.lengths import LENGTH
from sortsweep.parts.tasks.task import Metric, Task
from sortsweep.settings import Setting, setting, values
from sortsweep.settings.values import Settings
from sortsweep.text import plural
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from numpy.typing import NDArray

TOP = 10  # the places that NDCG counts
NDCG = Metric("ndcg", "ndcg", percent=False, known_as=f"NDCG@{TOP}")
SPEARMAN = Metric("spearman", "spearman", percent=False, known_as="Spearman")


def _selection(value: object) -> str:
    short = {metric.key: metric.valid for metric in Ranking.metrics}
    return short.get(values.spelling(value)) or values.choice("a selection", RANKINGS)(value)


@dataclass(frozen=True)
class Ranking(Task):
    """Its `n` is the most items of one list that a training step takes. Scoring takes them all."""

    metrics = (NDCG, SPEARMAN)
    selects = NDCG
    source = "lists:Lists"
    family = "lists"

    n: int = setting(LENGTH, 64)
    selection: str = setting(_selection, NDCG.valid, searchable=False)

    @classmethod
    @cache
    def settings(cls) -> Mapping[str, Setting]:
        """The other tasks' settings are about drawing sequences, and lists are given."""
        return {k: v for k, v in super().settings().items() if k in ("task", "n", "selection")}

    def training_defaults(self) -> Settings:
        return {"steps": 1_000, "batch_size": 32, "schedule": "one_cycle", "evaluations": 20}

    def measure_lists(self, scores: NDArray[Any], arrays: Arrays, split: str) -> dict[str, float]:
        """Its metrics as means over the split's lists, from a score for each of `<split>_rows`."""
        import numpy as np
        import torch

        from sortcore import ndcg
        from sortsweep.data.places import places

        rows, lengths = arrays[f"{split}_rows"], arrays[f"{split}_lengths"]
        lists = np.repeat(np.arange(len(lengths)), lengths)
        given, grades, groups = map(torch.tensor, (scores, arrays["grades"][rows], lists))
        gains = ndcg(given.double(), grades, TOP, groups=groups)

        # Ranks about their list's mean, with tied items sharing theirs.
        ours, true = (
            below + (equal - lengths[lists]) / 2
            for below, equal in (places(scores, lists), places(arrays["values"][rows], lists))
        )
        both, own, theirs = (np.bincount(lists, x) for x in (ours * true, ours**2, true**2))
        correlations = (both / np.sqrt(own * theirs).clip(min=1e-12))[theirs > 0]
        found = {NDCG.key: gains.mean(), SPEARMAN.key: correlations.mean()}
        return {f"{split}_{key}": round(float(mean), 6) for key, mean in found.items()}

    @classmethod
    def tested_on(cls, facts: Mapping[str, Any]) -> str | None:
        return None if "fold" in facts else plural(facts["lists"]["test"], "test list")


class RankingBySpearman(Ranking):
    selects = SPEARMAN


# By the setting `selection`, whose values no other task shares.
RANKINGS: dict[str, type[Ranking]] = {NDCG.valid: Ranking, SPEARMAN.valid: RankingBySpearman}
