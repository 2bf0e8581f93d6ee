"""The task of ranking data: put the best items of each list first."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from sortsweep.parts.tasks.lengths import LENGTH
from sortsweep.parts.tasks.metrics import Metric, measure_own
from sortsweep.parts.tasks.task import Task
from sortsweep.settings import Setting, setting, values
from sortsweep.settings.values import Settings
from sortsweep.text import plural
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    from numpy.typing import NDArray

TOP = 10  # the places that NDCG counts
NDCG = Metric("ndcg", "ndcg", percent=False, known_as=f"NDCG@{TOP}")
SPEARMAN = Metric("spearman", "spearman", percent=False, known_as="Spearman")


@dataclass(frozen=True)
class Ranking(Task):
    """Its `n` is the most items of one list that a training step takes. Scoring takes them all."""

    metrics = (NDCG, SPEARMAN)
    source = "lists:Lists"
    family = "lists"

    n: int = setting(LENGTH, 64)
    selection: str = setting(values.name, NDCG.valid, searchable=False)

    @classmethod
    @cache
    def settings(cls) -> Mapping[str, Setting]:
        """The other tasks' settings are about drawing sequences, and lists are given."""
        return {k: v for k, v in super().settings().items() if k in ("task", "n", "selection")}

    def training_defaults(self) -> Settings:
        return {"steps": 1_000, "batch_size": 32, "schedule": "one_cycle", "evaluations": 20}

    @staticmethod
    def measure_lists(
        settings: Settings, scores: NDArray[Any], arrays: Arrays, split: str
    ) -> dict[str, float]:
        """All metrics as means over the split's lists, from a score for each of `<split>_rows`."""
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
        means = {f"{split}_{key}": round(float(mean), 6) for key, mean in found.items()}

        starts, keys = lengths.cumsum() - lengths, arrays["values"][rows]
        alike = (starts[lengths == n][:, None] + np.arange(n) for n in np.unique(lengths))
        by_length = ((given[items], torch.tensor(keys[items])) for items in alike)
        return means | measure_own(settings, by_length, split)

    @classmethod
    def tested_on(cls, facts: Mapping[str, Any]) -> str | None:
        return None if "fold" in facts else plural(facts["lists"]["test"], "test list")
