"""The tasks by name. Planning imports this, so torch is imported late."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sortsweep.errors import Invalid
from sortsweep.trial import Arrays

if TYPE_CHECKING:
    import torch

    from sortsweep.parts.tasks.sequences.source import Task

__all__ = ["TASKS", "TaskSpec", "check_data", "make_task", "pictures_to_items", "task_spec"]


@dataclass(frozen=True)
class TaskSpec:
    """What planning knows about a task.

    Attributes:
        dataset: The name of its data set, of the form "items".
        factory: Its subclass of `Task`, as "module:Class".
        family: Its architectures, as `sortcore.scorers.build_scorer` names them.
        scorers: The built-in scorers that fit.
        steps: The paper's number of training steps for a length.
        lengths: The allowed n, or None for any.
        whole_items: A sequence is n different items of the data set.
        revision: Raise it when results change by more than rounding.
    """

    dataset: str
    factory: str
    family: str
    scorers: tuple[str, ...]
    steps: Callable[[int], int]
    halve_lr_every: int
    lengths: tuple[int, ...] | None = None
    whole_items: bool = False
    revision: int = 1


_NUMBER_SCORERS = ("cnn", "transformer_s", "transformer_l", "backbone")


def _fragments(dataset: str) -> TaskSpec:
    return TaskSpec(
        dataset,
        "sortsweep.parts.tasks.sequences.fragments:Fragments",
        family="fragments",
        scorers=("cnn", "transformer", "jigsaw", "backbone"),
        steps=lambda n: 50_000 if n == 4 else 100_000,
        halve_lr_every=20_000,
        lengths=(4, 9),
    )


TASKS = {
    "mnist_digits": TaskSpec(
        "mnist",
        "sortsweep.parts.tasks.sequences.digits:FourDigits",
        family="mnist_digits",
        scorers=(*_NUMBER_SCORERS, "digit_cells"),
        steps=lambda _n: 200_000,
        halve_lr_every=50_000,
    ),
    "svhn": TaskSpec(
        "svhn",
        "sortsweep.parts.tasks.sequences.house_numbers:HouseNumbers",
        family="svhn",
        scorers=_NUMBER_SCORERS,
        steps=lambda _n: 300_000,
        halve_lr_every=50_000,
        whole_items=True,
    ),
    "mnist_fragments": _fragments("mnist"),
    "cifar10_fragments": _fragments("cifar10"),
}


def task_spec(name: str) -> TaskSpec:
    """A built-in task, or else the ordering of the data set of that name by its values."""
    return TASKS.get(name) or TaskSpec(
        name,
        "sortsweep.parts.tasks.sequences.items:WholeItems",
        family="general",
        scorers=("cnn", "transformer", "transformer_s", "transformer_l", "backbone"),
        steps=lambda _n: 5_000,
        halve_lr_every=2_000,
        whole_items=True,
    )


def check_data(name: str, n: int, facts: Mapping[str, Any], key: str = "n") -> None:
    """Raise Invalid if the data set that `facts` describe is too small for sequences of n."""
    spec = task_spec(name)
    for split in ("train", "valid", "test"):
        if spec.whole_items and facts[split] < n:
            raise Invalid(
                f"is {n}, but the {split} split of {spec.dataset} has only {facts[split]} items.",
                key,
            )


def make_task(name: str, arrays: Arrays, n: int, device: str | torch.device = "cpu") -> Task:
    """The task's source of sequences of length n, with its data on `device`."""
    return _task_class(name)(arrays, n, device)


def pictures_to_items(
    task_name: str, paths: Sequence[Path], item_shape: Sequence[int]
) -> torch.Tensor:
    """Read image files as training saw its items: float32 of shape (len(paths), *item_shape)."""
    return _task_class(task_name).read_pictures(paths, tuple(item_shape))


def _task_class(name: str) -> type[Task]:
    task_class: type[Task] = pkgutil.resolve_name(task_spec(name).factory)
    return task_class
