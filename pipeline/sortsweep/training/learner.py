"""A scorer, a sorter and their optimiser, built from a run's settings."""

import random
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import sortcore
from sortsweep import plugins
from sortsweep.methods import METHODS
from sortsweep.scorers import make_scorer
from sortsweep.tasks import make_task
from sortsweep.training.images import Downscaled, shifted
from sortsweep.training.schedule import learning_rate
from sortsweep.trial import Arrays
from sortsweep.values import Settings


def build_sorter(settings: Settings) -> sortcore.Sorter:
    if plugins.is_plugin(settings["method"]):
        own: sortcore.Sorter = plugins.build(settings["method"], settings)
        return own
    method = METHODS[settings["method"]]
    return sortcore.SORTERS[method.sorter](**{key: settings[key] for key in method.arguments})


def build_scorer(
    settings: Settings, item_shape: tuple[int, ...], arrays: Arrays | None = None
) -> nn.Module:
    """With `arrays` it is ready to train; without, it is ready for trained weights."""
    factor = settings["downscale"]
    seen = (item_shape[0], *(side // factor for side in item_shape[1:]))
    scorer: nn.Module
    if plugins.is_plugin(settings["scorer"]):
        scorer = plugins.build(settings["scorer"], settings, item_shape=seen)
    else:
        scorer = make_scorer(settings, seen, arrays)
    return scorer if factor == 1 else Downscaled(scorer, factor)


class Learner:
    def __init__(self, settings: Settings, arrays: Arrays, device: str) -> None:
        self.settings, self.device = settings, device
        seed = settings["seed"]
        torch.manual_seed(seed)
        random.seed(seed)  # plug-ins may draw from these two
        np.random.seed(seed)
        self.task = make_task(settings["task"], arrays, settings["n"], device)
        self.scorer = build_scorer(settings, self.task.item_shape, arrays).to(device)
        self.sorter = build_sorter(settings).to(device)
        method = METHODS.get(settings["method"])
        self._hard_weight = settings["hard_weight"] if method and method.hard_loss else 0.0
        # A stream of its own, so that every method and scorer sees the same batches on a seed.
        self._batches = torch.Generator(device).manual_seed(seed + 1)
        parameters = [*self.scorer.parameters(), *self.sorter.parameters()]
        self._optimizer = torch.optim.AdamW(
            [parameter for parameter in parameters if parameter.requires_grad],
            lr=settings["lr"],
            weight_decay=settings["weight_decay"],
            fused=True,
        )

    def step(self, number: int) -> Tensor:
        """Train on one batch. The loss stays on the device, so a GPU is never waited for."""
        for group in self._optimizer.param_groups:
            group["lr"] = learning_rate(self.settings, number)
        items, keys = self.task.train_batch(self.settings["batch_size"], self._batches)
        if self.settings["shift"]:
            items = shifted(items, self.settings["shift"], self._batches)
        scores = self.scorer(items)
        if scores.shape != keys.shape:
            raise ValueError(
                f"the scorer {self.settings['scorer']} must map (batch, n, *item) to (batch, n), "
                f"but gave {tuple(scores.shape)} for {tuple(items.shape)}"
            )
        loss = self.sorter.loss(scores, keys)
        if self._hard_weight:
            hard = sortcore.hard_loss(self.sorter.permutation(scores), keys, items)
            loss = loss + self._hard_weight * hard
        self._optimizer.zero_grad()
        loss.backward()
        self._optimizer.step()
        return loss.detach()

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
            "optimizer": self._optimizer.state_dict(),
            "device": self.device,
            "batches": self._batches.get_state(),
            "torch": torch.get_rng_state(),
            "cuda": torch.cuda.get_rng_state() if self.device == "cuda" else None,
            "python": random.getstate(),
            "numpy": (name, np.asarray(words).tolist(), *position),
        }

    def load_state(self, state: dict[str, Any], step: int) -> None:
        self.load_weights(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["torch"])
        random.setstate(state["python"])
        np.random.set_state(state["numpy"])
        if state["device"] != self.device:
            # The two kinds of generator share no state. At least do not replay the first batches.
            self._batches.manual_seed(self.settings["seed"] + 1 + (step << 32) + step)
            return
        self._batches.set_state(state["batches"])
        if state["cuda"] is not None:
            torch.cuda.set_rng_state(state["cuda"])
