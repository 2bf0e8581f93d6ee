"""What changes over the course of a run: annealed settings, and the plug-ins' `progress`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from sortsweep.parts import plugins
from sortsweep.parts.methods.annealing import annealed
from sortsweep.parts.methods.method import Method
from sortsweep.settings.values import Settings


class Course:
    """Between steps the model is as it was built, so a checkpoint needs nothing from here.

    Attributes:
        varies: Steps differ in Python's numbers, which a CUDA graph would freeze.
    """

    def __init__(
        self, settings: Settings, method: Method, sorter: nn.Module, scorer: nn.Module
    ) -> None:
        self._settings, self._method, self._sorter = settings, method, sorter
        self._factors = annealed(settings)
        self._attributes = {
            name: factor
            for key, factor in self._factors.items()
            for name in _attributes_holding(key, settings, factor, method)
        }
        told = {"method": sorter, "scorer": _outermost_of_the_user(scorer)}
        self._told = [
            (told[role], name)
            for _, role in plugins.names_in(settings, ["method", "scorer"])
            for name in dir(type(told[role]))
            if name in ("forward", "loss") or name.startswith("batch_")
            if _takes_progress(getattr(told[role], name))
        ]
        self.varies = bool(self._factors or self._told or _takes_progress(method.loss_function))

    @contextmanager
    def at(self, progress: float) -> Iterator[Method]:
        """Yield the method as it is once this share of the steps is done."""
        if not self.varies:
            yield self._method
            return
        starts = {name: getattr(self._sorter, name) for name in self._attributes}
        for name, factor in self._attributes.items():
            setattr(self._sorter, name, starts[name] * factor**progress)
        for part, name in self._told:
            vars(part)[name] = partial(getattr(part, name), progress=progress)
        now = {key: self._settings[key] * x**progress for key, x in self._factors.items()}
        try:
            yield self._method.changed(now, progress)
        finally:
            for name, start in starts.items():
                setattr(self._sorter, name, start)
            for part, name in self._told:
                del vars(part)[name]


def _takes_progress(function: Any) -> bool:
    return callable(function) and "progress" in inspect.signature(function).parameters


def _outermost_of_the_user(scorer: nn.Module) -> nn.Module:
    parts = (part for part in scorer.modules() if "sortsweep." not in type(part).__module__)
    return next(parts, scorer)


def _attributes_holding(key: str, settings: Settings, factor: float, method: Method) -> list[str]:
    """Where the sorter keeps a setting, as two sorters that are built with other values show."""
    start, end = settings[key], settings[key] * factor
    first, again, last = (_numbers(method.changed({key: x}).sorter()) for x in (start, start, end))
    # What differs between two that are built alike is random, such as a layer's weights.
    changed = [
        n for n in first if _same(first[n], again.get(n)) and not _same(first[n], last.get(n))
    ]
    held = [n for n in changed if "." not in n and _same(first[n], start) and _same(last[n], end)]
    is_sorter = plugins.is_plugin(settings["method"]) and method.loss_function is None
    if held != changed or (is_sorter and start != end and not held):
        derived = ", ".join(name for name in changed if name not in held)
        raise ValueError(
            f"{key} cannot be annealed unless {settings['method']} keeps it as a plain number, "
            f"as in self.{key} = {key}, and reads that at each call"
            + f", but its constructor works out {derived} from it"
            * bool(derived)
        )
    return held


def _numbers(sorter: nn.Module) -> dict[str, Any]:
    found: dict[str, Any] = dict([*sorter.named_parameters(), *sorter.named_buffers()])
    for prefix, part in sorter.named_modules():
        own = {k: v for k, v in vars(part).items() if isinstance(v, int | float | Tensor)}
        found |= {f"{prefix}.{name}".lstrip("."): value for name, value in own.items()}
    return found


def _same(one: Any, other: Any) -> bool:
    if isinstance(one, Tensor) or isinstance(other, Tensor):
        return isinstance(one, Tensor) and isinstance(other, Tensor) and torch.equal(one, other)
    return bool(one == other)
