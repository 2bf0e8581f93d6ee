"""Score a model on a split's fixed sequences."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from sortsweep.parts.tasks.sequences.source import Sequences


@contextmanager
def evaluating(scorer: nn.Module) -> Iterator[None]:
    scorer.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        scorer.train()


def score_split(
    scorer: nn.Module, source: Sequences, split: str, count: int
) -> tuple[Tensor, Tensor]:
    """Scores and keys, each of shape (count, n)."""
    with evaluating(scorer):
        batches = [(scorer(items), keys) for items, keys in source.evaluation_batches(split, count)]
    scores, keys = zip(*batches, strict=True)
    return torch.cat(scores), torch.cat(keys)
