"""Replay a training step as one CUDA graph, since a small model's step is mostly launches."""

import os
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from sortsweep.errors import UserError

_VARIABLE = "SORTSWEEP_CUDA_GRAPHS"
_WARM_UP_STEPS = 3  # they compile the kernels, and make the optimiser's state
SETTLING_STEPS = _WARM_UP_STEPS + 3  # the graph is checked in those that follow
# A share of what the step changed. Adam turns a gradient's rounding noise into whole steps.
_TOLERANCE = 0.02


def is_wanted(*, has_plugin: bool) -> bool:
    """A graph freezes Python's part of a step, and only a plug-in's author knows if that varies."""
    choice = os.environ.get(_VARIABLE, "").strip().lower() or "1"
    if choice not in ("0", "1", "all"):
        raise UserError(f"{_VARIABLE} must be 0, 1 or all, but is {choice!r}.")
    return choice == "all" or (choice == "1" and not has_plugin)


class Trainable(Protocol):
    def learn(self, items: Tensor, keys: Tensor) -> Tensor:
        """Train on one batch, and return the loss."""

    def changing_tensors(self) -> Sequence[Sequence[Tensor]]:
        """All that `learn` changes in place, in groups whose changes are of like size."""

    def drop_gradients(self) -> None: ...


@cache
def _side_stream(card: int) -> torch.cuda.Stream:
    """One for all runs of a process: cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(card)


class CudaRecorder:
    """The calls into CUDA."""

    def __init__(self) -> None:
        self._stream = _side_stream(torch.cuda.current_device())

    @contextmanager
    def warming_up(self) -> Iterator[None]:
        """cuBLAS makes a workspace for each stream, which it must not do in a capture."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)

    def record(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        """A function that repeats the kernels of `work`. It may itself run `work` too."""
        # Waiting for the host is the usual obstacle, and is safer to meet outside a capture.
        with warnings.catch_warnings(action="ignore"):  # that the mode is a prototype
            torch.cuda.set_sync_debug_mode("error")
        try:
            work()
        finally:
            torch.cuda.set_sync_debug_mode("default")
        try:
            return self._capture(work)
        except Exception:
            # A failed capture leaves the random generator refusing draws, until one succeeds.
            with suppress(Exception):
                self._capture(lambda: torch.zeros((), device="cuda"))
            raise

    def _capture(self, work: Callable[[], Tensor]) -> Callable[[], Tensor]:
        graph = torch.cuda.CUDAGraph()
        # The outer context puts the stream back, which `graph` does not do after an error.
        with (
            torch.cuda.stream(torch.cuda.current_stream()),
            torch.cuda.graph(graph, stream=self._stream, capture_error_mode="thread_local"),
        ):
            result = work()

        def replay() -> Tensor:
            graph.replay()
            return result.clone()

        return replay

    def release_memory(self) -> None:
        """Eager steps and a graph draw on separate pools, which keep what has been freed."""
        torch.cuda.empty_cache()

    def random_state(self) -> Tensor:
        return torch.cuda.get_rng_state()

    def set_random_state(self, state: Tensor) -> None:
        torch.cuda.set_rng_state(state)


class _Snapshot:
    def __init__(self, model: Trainable, recorder: CudaRecorder) -> None:
        self._model, self._recorder = model, recorder
        self.random = recorder.random_state()
        self._on_host = torch.get_rng_state(), random.getstate(), np.random.get_state()
        groups = model.changing_tensors()  # to the host, since the card may have no room for them
        self.groups = [[t.detach().to("cpu", copy=True) for t in group] for group in groups]

    def restore(self) -> None:
        self._model.drop_gradients()
        torch.set_rng_state(self._on_host[0])
        random.setstate(self._on_host[1])
        np.random.set_state(self._on_host[2])
        self._recorder.set_random_state(self.random)
        for group, saved in zip(self._model.changing_tensors(), self.groups, strict=True):
            for tensor, values in zip(group, saved, strict=False):
                tensor.detach().copy_(values)


class GraphedStep:
    """Warms up, captures, checks the graph against eager mode, and from then on replays it.

    A checked step keeps eager mode's result, so a graph that fails leaves no trace in the model.
    Eager mode may itself fail for lack of the memory that the graph holds.

    Attributes:
        captured: The graph has passed its checks, and is in use.
    """

    def __init__(self, recorder: CudaRecorder) -> None:
        self.captured = False
        self._recorder = recorder
        self._steps, self._gave_up = 0, False
        self._inputs: tuple[Tensor, ...] = ()
        self._replay: Callable[[], Tensor] | None = None

    def __call__(self, model: Trainable, *batch: Tensor) -> Tensor:
        self._steps += 1
        if self._gave_up:
            return model.learn(*batch)
        if self._steps <= _WARM_UP_STEPS:
            with self._recorder.warming_up():
                return model.learn(*batch)
        self._inputs = self._inputs or tuple(part.clone() for part in batch)
        if [part.shape for part in batch] != [part.shape for part in self._inputs]:
            return self._give_up(model, batch, "its batches differ in shape")
        for fixed, part in zip(self._inputs, batch, strict=True):
            fixed.copy_(part)
        if self.captured and self._replay:
            return self._replay()
        return self._checked_step(model, batch)

    def _checked_step(self, model: Trainable, batch: Sequence[Tensor]) -> Tensor:
        before = _Snapshot(model, self._recorder)
        try:
            loss = model.learn(*self._inputs)
            if not loss.isfinite():  # the run has diverged, which the trainer will say
                return loss
            eager = _Snapshot(model, self._recorder)
            self._replay = self._replay or self._recorder.record(lambda: model.learn(*self._inputs))
            before.restore()
            replayed = self._replay()
            fault = _difference(before, eager, _Snapshot(model, self._recorder), loss, replayed)
        except Exception as error:  # CUDA, Triton and the allocator each have their own
            fault = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
        if fault:
            before.restore()
            return self._give_up(model, batch, fault)
        eager.restore()
        self.captured = self._steps >= SETTLING_STEPS
        if self.captured:
            self._recorder.release_memory()
        return loss

    def _give_up(self, model: Trainable, batch: Sequence[Tensor], cause: str) -> Tensor:
        """Free the graph, and take the step eagerly. A fault of the step itself is raised here."""
        self.captured, self._gave_up, self._replay, self._inputs = False, True, None, ()
        self._recorder.release_memory()
        loss = model.learn(*batch)
        warnings.warn(
            f"The training step cannot run as a CUDA graph ({cause}). Training goes on in eager "
            f"mode, which is slower. {_VARIABLE}=0 turns the attempt off.",
            RuntimeWarning,
            stacklevel=2,
        )
        return loss


def _difference(
    before: _Snapshot, eager: _Snapshot, graph: _Snapshot, loss: Tensor, replayed: Tensor
) -> str | None:
    if not torch.isclose(replayed, loss, rtol=1e-3, atol=1e-6):
        return "the graph gave another loss than eager mode"
    if not torch.equal(graph.random, eager.random):
        return "the graph drew other random numbers than eager mode"
    for start, wanted, found in zip(before.groups, eager.groups, graph.groups, strict=True):
        if not _distance(found, wanted) <= _TOLERANCE * _distance(start, wanted):
            return "the graph changed the model in another way than eager mode"
    return None


def _distance(some: Sequence[Tensor], others: Sequence[Tensor]) -> float:
    pairs = zip(some, others, strict=True)
    return float(sum((a.double() - b.double()).square().sum() for a, b in pairs) ** 0.5)
