"""The tasks that a study can name. To add one, write its class and list it in TASKS."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortsweep.parts import table
from sortsweep.parts.tasks.ordering import OwnItems
from sortsweep.parts.tasks.ranking import Ranking
from sortsweep.parts.tasks.task import Task
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    import torch

    from sortsweep.parts.tasks.sequences.source import Sequences

# In the order of the report's columns.
TASKS: dict[str, type[Task]] = table(
    __name__,
    mnist_digits="ordering:FourDigits",
    svhn="ordering:HouseNumbers",
    mnist_fragments="ordering:MnistFragments",
    cifar10_fragments="ordering:Cifar10Fragments",
)


def task_type(settings: Settings) -> type[Task]:
    """Ranking, a built-in task, or else the ordering of the data set of that name by its values."""
    # A run's settings do not hold its kind. Only ranking selects without drawing sequences.
    is_given_lists = "selection" in settings and "test_sequences" not in settings
    if is_given_lists and settings.get("kind", "ranking") == "ranking":
        return Ranking
    return TASKS.get(settings.get("task", ""), OwnItems)


def task_of(settings: Settings) -> Task:
    return task_type(settings).of(settings)


def make_sequences(
    name: str, arrays: Arrays, n: int, device: str | torch.device = "cpu"
) -> Sequences:
    """The task's source of sequences of length n, with its data on `device`."""
    return task_type({"task": name}).sequences_type()(arrays, n, device)


def pictures_to_items(
    name: str,
    paths: Sequence[Path],
    item_shape: Sequence[int],
    facts: Mapping[str, Any] | None = None,
) -> torch.Tensor:
    """Read image files as training saw its items: float32 of shape (len(paths), *item_shape).

    Args:
        facts: Those of the data that was trained on. They hold the scale of its 16-bit files.
    """
    sequences = task_type({"task": name}).sequences_type()
    return sequences.read_pictures(paths, tuple(item_shape), (facts or {}).get("pixel_max"))
