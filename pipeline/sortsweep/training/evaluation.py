"""Score a model on a split's fixed sequences."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from sortsweep.parts.scorers import scorer_of
from sortsweep.parts.tasks.sequences.source import Sequences
from sortsweep.settings.values import Settings

FULL_BATCH = 100  # sequences
# A batch within both of these takes little memory, however small the training batch was.
_FEW_ITEMS, _FEW_NUMBERS = 2**10, 2**20


def evaluation_batch_size(settings: Settings, source: Sequences) -> int:
    """As many of the source's sequences as hold no more items than a training batch did."""
    if scorer_of(settings).reads_whole_batch:
        return FULL_BATCH  # any other size would change the scores
    few = min(_FEW_ITEMS, _FEW_NUMBERS // math.prod(source.item_shape))
    items: int = max(few, settings["batch_size"] * settings["n"])
    return max(1, min(FULL_BATCH, items // source.n))


@contextmanager
def evaluating(scorer: nn.Module) -> Iterator[None]:
    scorer.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        scorer.train()


def score_split(
    scorer: nn.Module, source: Sequences, split: str, count: int, batch_size: int = FULL_BATCH
) -> tuple[Tensor, Tensor]:
    """Scores and keys, each of shape (count, n)."""
    with evaluating(scorer):
        batches = [
            (scorer(items), keys)
            for items, keys in source.evaluation_batches(split, count, batch_size)
        ]
    scores, keys = zip(*batches, strict=True)
    return torch.cat(scores), torch.cat(keys)
