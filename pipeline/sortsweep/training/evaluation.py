"""Score a model on a split's fixed sequences."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from sortcore import acc_em, acc_ew
from sortsweep.parts.tasks.sequences.source import Task

_RELEASED_ITEMS = 5  # the release selects by the order of each sequence's first five items


@contextmanager
def evaluating(scorer: nn.Module) -> Iterator[None]:
    scorer.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        scorer.train()


def score_split(scorer: nn.Module, task: Task, split: str, count: int) -> tuple[Tensor, Tensor]:
    """Scores and keys, each of shape (count, n)."""
    with evaluating(scorer):
        batches = [(scorer(items), keys) for items, keys in task.evaluation_batches(split, count)]
    scores, keys = zip(*batches, strict=True)
    return torch.cat(scores), torch.cat(keys)


def accuracies(
    scores: Tensor, keys: Tensor, split: str, *, strict: bool = True
) -> dict[str, float]:
    suffix = "" if strict else "_ties"
    return {
        f"{split}_em{suffix}": _percent(acc_em(scores, keys, strict=strict)),
        f"{split}_ew{suffix}": _percent(acc_ew(scores, keys, strict=strict)),
    }


def selection_score(selection: str, scores: Tensor, keys: Tensor) -> float:
    """The validation score by which a run's checkpoint is chosen."""
    if selection == "released":
        return _percent(acc_em(scores[:, :_RELEASED_ITEMS], keys[:, :_RELEASED_ITEMS]))
    return _percent(acc_ew(scores, keys))


def _percent(share: Tensor) -> float:
    return round(100 * float(share), 4)
