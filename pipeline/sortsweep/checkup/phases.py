"""What a checkup does, in which order, and with what share of its time."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from sortsweep.checkup.items import Item
from sortsweep.planning.estimates import cost_key
from sortsweep.settings.values import Settings
from sortsweep.studies import load_studies
from sortsweep.studies.project import Project
from sortsweep.text import describe

_HERE = "sortsweep.checkup"
_SIGMOIDS = ("optimal", "logistic", "logistic_art", "reciprocal")  # besides the default

MODELS = {
    "mnist-2x2-cnn": ("mnist_fragments", 4, "cnn"),
    "mnist-3x3-cnn": ("mnist_fragments", 9, "cnn"),
    "cifar-2x2-cnn": ("cifar10_fragments", 4, "cnn"),
    "cifar-3x3-cnn": ("cifar10_fragments", 9, "cnn"),
    "mnist-2x2-transformer": ("mnist_fragments", 4, "transformer"),
    "mnist-3x3-transformer": ("mnist_fragments", 9, "transformer"),
    "digits-5-cnn": ("mnist_digits", 5, "cnn"),
}
# A cell of Table 3. With nothing else said, it has the paper's whole protocol.
_CELL: Settings = {"task": "mnist_fragments", "n": 4, "method": "error_free", "scorer": "cnn"}
_SHORTER: Settings = {"steps": 300, "lr": 3e-3, "batch_size": 32, "width": 0.25, "evaluations": 2}
_SHORTER |= {"valid_sequences": 300, "test_sequences": 1000}


def _check(sorter: str, method: str, n: int, **options: Any) -> Item:
    settings = ", ".join(f"{key}={value!r}" for key, value in options.items())
    arguments = {"sorter": sorter, "options": options, "method": method, "n": n}
    return Item(f"{sorter}({settings}).{method}, n = {n}", f"{_HERE}.kernels:check", arguments)


def _kernels(_project: Project, on_gpu: bool) -> Iterator[Item]:
    """The calls that training makes, in small batches. tests/gpu holds the other variants."""
    for n in (5, 9, 15, 32) if on_gpu else (9,):
        yield _check("ErrorFreeSort", "permutation", n, steepness=10.0)
        yield _check("DiffSort", "loss", n, steepness=10.0)
    for sigmoid in _SIGMOIDS if on_gpu else ():
        yield _check("DiffSort", "loss", 15, steepness=10.0, sigmoid=sigmoid)
    for regularizer in ("l2", "kl"):
        yield _check("FastSort", "rank", 32, strength=0.05, regularizer=regularizer)
    yield _check("LapSum", "rank", 32)
    yield _check("LapSum", "loss", 32)
    yield _check("LapSum", "topk_weights", 32)


def _networks(_project: Project, on_gpu: bool) -> Iterator[Item]:
    for n in (5, 9, 15, 32, 128) if on_gpu else (5, 9):
        yield Item(f"n = {n}", f"{_HERE}.sorters:time_networks", {"n": n})


def _sorters(_project: Project, on_gpu: bool) -> Iterator[Item]:
    long = [(128, 100), (128, 5000), (1, 1_000_000)] if on_gpu else [(128, 100)]
    cases = [
        *itertools.product(("FastSort", "LapSum"), long),
        *itertools.product(("NeuralSort", "SoftSort", "SinkhornSort"), [(100, 32)]),
    ]
    for sorter, (batch, n) in cases:
        arguments = {"sorter": sorter, "shape": (batch, n)}
        yield Item(f"{sorter}, {batch} × {n:,}", f"{_HERE}.sorters:time_rank", arguments)
    for batch, n, k in [(8192, 48, 4), (1, 2_000_000, 3000)] if on_gpu else [(128, 48, 4)]:
        name, top = f"LapSum's top {k:,}, {batch:,} × {n:,}", {"shape": (batch, n), "k": k}
        yield Item(name, f"{_HERE}.sorters:time_top_k", top)


def _steps(_project: Project, on_gpu: bool) -> Iterator[Item]:
    for name in list(MODELS)[: None if on_gpu else 1]:
        yield Item(name, f"{_HERE}.steps:time_step", {"model": name})


def _cell(project: Project, on_gpu: bool) -> Iterator[Item]:
    given = _CELL | {"seed": 42} | ({} if on_gpu else _SHORTER)
    yield Item(describe(_CELL), f"{_HERE}.runs:train", {"project": project, "given": given})


def _estimates(project: Project, _on_gpu: bool) -> Iterator[Item]:
    """One timing for each model that would train on a GPU."""
    seen = set()
    for study in load_studies(project):
        kind = study.kind
        for cell in study.cells if kind.uses_gpu and kind.probe else ():
            if cell.skipped or (key := cost_key(kind, cell.settings)) in seen:
                continue
            seen.add(key)
            arguments = {"project": project, "kind": kind.name, "settings": cell.settings}
            yield Item(f"{study.name}: {describe(cell.axes)}", f"{_HERE}.runs:time_work", arguments)


@dataclass(frozen=True)
class Phase:
    """Time that a phase leaves over goes to the next."""

    items: Callable[[Project, bool], Iterator[Item]]
    share: float
    is_timed: bool = True  # so its items must have the machine to themselves


PHASES = {
    "kernels": Phase(_kernels, 0.25, is_timed=False),
    "networks": Phase(_networks, 0.07),
    "sorters": Phase(_sorters, 0.05),
    "steps": Phase(_steps, 0.13),
    "estimates": Phase(_estimates, 0.22),
    "cell": Phase(_cell, 0.28),
}
