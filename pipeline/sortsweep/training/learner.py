"""What the trainer needs of a model: steps, scores, and a state to go on from."""

import random
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from sortsweep.parts.methods.method import Method
from sortsweep.parts.tasks.sequences.source import Sequences
from sortsweep.settings.values import Settings
from sortsweep.training.attributes import Attributes
from sortsweep.training.course import Course
from sortsweep.training.graph import CudaRecorder, GraphedStep
from sortsweep.training.images import shifted, warped
from sortsweep.training.optimizer import Optimizer, can_be_captured
from sortsweep.training.precision import make_deterministic
from sortsweep.training.recipe import Recipe
from sortsweep.trial import Arrays


class BaseLearner(ABC):
    """Sequences, a scorer, a sorter and their optimiser. A subclass says what is learnt."""

    method = Method()  # `build` sets it. During a step it has that step's annealed settings.

    def __init__(
        self, settings: Settings, arrays: Arrays, device: str, recorder: CudaRecorder | None = None
    ) -> None:
        """`recorder` stands in for CUDA's, so that a graph can be tested on a CPU."""
        self.settings, self.recipe, self.device = settings, Recipe.of(settings), device
        make_deterministic(self.recipe.deterministic_algorithms)
        # Before the seeds are set, since a plug-in may draw numbers as it is imported.
        self._attributes = Attributes(settings)
        seed = self.recipe.seed
        torch.manual_seed(seed)
        random.seed(seed)  # plug-ins may draw from these two
        np.random.seed(seed)
        self.sequences, scorer, sorter = self.build(arrays)
        self.scorer, self.sorter = scorer.to(device), sorter.to(device)
        self._course = Course(settings, self.method, self.sorter, self.scorer)
        self._attributes.watch({"scorer": self.scorer, "sorter": self.sorter})
        # It is stored with the weights, so that a trained model can be given raw rows.
        self.standardisation = {
            name: arrays[name].tolist()
            for name in ("feature_mean", "feature_std")
            if name in arrays
        }
        # A stream of its own, so that every method and scorer sees the same batches on a seed.
        self._batches = torch.Generator(device).manual_seed(seed + 1)
        parameters = [*self.scorer.parameters(), *self.sorter.parameters()]
        rate = torch.zeros((), device=device) if device == "cuda" or recorder else None
        self._optimizer = Optimizer(parameters, self.recipe, rate, settings)
        if device == "cuda" and can_be_captured(self.recipe) and self.wants_graph():
            recorder = CudaRecorder()
        self._recorder = None if self._course.varies else recorder
        self._graph = self._recorder and GraphedStep(self._recorder)

    @property
    def captured(self) -> bool:
        """Whether the steps now run as a CUDA graph."""
        return bool(self._graph and self._graph.captured)

    def wants_graph(self) -> bool:
        """Only a learner whose `loss` launches the same kernels at every step may say yes."""
        return False

    @abstractmethod
    def build(self, arrays: Arrays) -> tuple[Sequences, nn.Module, nn.Module]:
        """The source of sequences, the scorer and the sorter."""

    @abstractmethod
    def loss(self, items: Tensor, keys: Tensor) -> Tensor:
        """The objective on one training batch."""

    @abstractmethod
    def validate(self) -> tuple[dict[str, float], float] | None:
        """The validation metrics, and the score that selects a checkpoint. None if not finite."""

    @abstractmethod
    def test(self) -> dict[str, float]:
        """The final metrics of the selected checkpoint."""

    def step(self, number: int) -> Tensor:
        """Train on one batch. The loss stays on the device, so a GPU is never waited for."""
        items, keys = self.sequences.train_batch(self.recipe.batch_size, self._batches)
        if self.recipe.shift:
            items = shifted(items, self.recipe.shift, self._batches)
        if self.recipe.image_warp:
            items = warped(items, self.recipe.image_warp, self._batches)
        self._optimizer.schedule(number)
        with self._course.at(self.recipe.share_done(number)) as self.method:
            return self._graph(self, items, keys) if self._graph else self.learn(items, keys)

    def learn(self, items: Tensor, keys: Tensor) -> Tensor:
        """The part of a step that a graph holds. Whatever varies must reach it in a tensor."""
        loss = self.loss(items, keys)
        loss.backward()
        self._optimizer.step()
        return loss.detach()

    def changing_tensors(self) -> list[list[Tensor]]:
        parts = (self.scorer, self.sorter)
        weights: list[Tensor] = [weight for part in parts for weight in part.parameters()]
        others = [buffer for part in parts for buffer in part.buffers()] + self._optimizer.moments()
        # Counters rise by 1 a step, which would hide a fault in the rest.
        return [weights, [t for t in others if t.ndim], [t for t in others if not t.ndim]]

    def drop_gradients(self) -> None:
        self._optimizer.drop_gradients()

    def weights(self) -> dict[str, Any]:
        """A copy of the model as it is now, on the CPU."""
        parts = {"scorer": self.scorer, "sorter": self.sorter}
        return {
            name: {key: value.to("cpu", copy=True) for key, value in part.state_dict().items()}
            for name, part in parts.items()
        }

    def load_weights(self, weights: dict[str, Any]) -> None:
        self.scorer.load_state_dict(weights["scorer"])
        self.sorter.load_state_dict(weights["sorter"])

    def state(self) -> dict[str, Any]:
        """All that the next step depends on, in types that load without executing code."""
        name, words, *position = np.random.get_state()
        return {
            "weights": self.weights(),
            **self._attributes.state(),
            **self._optimizer.state(),
            "device": self.device,
            "batches": self._batches.get_state(),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state() if self.device == "cuda" else None,
            "python": random.getstate(),
            "numpy": (name, np.asarray(words).tolist(), *position),
        }

    def load_state(self, state: dict[str, Any], step: int) -> None:
        self.load_weights(state["weights"])
        self._attributes.load_state(state, self.device)
        self._optimizer.load_state(state)
        self._graph = self._recorder and GraphedStep(self._recorder)  # its tensors were replaced
        torch.set_rng_state(state["torch"])
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        if state["device"] != self.device:
            # The two kinds of generator share no state. At least do not replay the first batches.
            self._batches.manual_seed(self.recipe.seed + 1 + (step << 32) + step)
            return
        self._batches.set_state(state["batches"])
        if state["cuda"] is not None:
            torch.cuda.set_rng_state(state["cuda"])
