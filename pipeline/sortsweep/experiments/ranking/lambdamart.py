"""LightGBM's LambdaMART as a baseline. A step is one tree."""

import time
from functools import partial
from typing import Any

import lightgbm
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from sortsweep.data.draft import blocks
from sortsweep.parts.tasks.ranking import Ranking
from sortsweep.settings.values import Settings
from sortsweep.training.archive import pack
from sortsweep.training.recipe import Recipe
from sortsweep.trial import Arrays, Context, OutOfTime, Result, Update

_LONGEST_LIST = 10_000  # LightGBM's limit
_TIMED_TREES = 3


class Trees(nn.Module):
    """Trained trees as a scorer of rows (..., features). It has no gradient."""

    def __init__(self, text: str) -> None:
        super().__init__()
        self._booster = lightgbm.Booster(model_str=text)

    def forward(self, items: Tensor) -> Tensor:
        rows = items.detach().reshape(-1, items.shape[-1]).cpu().numpy()
        scores = self._booster.predict(rows, num_threads=torch.get_num_threads())
        return torch.tensor(scores).reshape(items.shape[:-1])


def train(settings: Settings, arrays: Arrays, context: Context) -> Result:
    """Keep the number of trees that is best on validation. There are no checkpoints."""
    started, measure = time.process_time(), partial(Ranking.measure_lists, settings)
    booster, selects = _booster(settings, arrays), settings["selection"]
    curve: list[dict[str, float]] = []
    scores, done = np.zeros(len(arrays["valid_rows"])), 0
    for step in Recipe.of(settings).evaluation_steps():
        before = booster.current_iteration()
        for _ in range(step - done):
            if context.deadline and time.time() > context.deadline:
                raise OutOfTime
            booster.update()
        if booster.current_iteration() > before:  # it adds no tree once no split is left
            scores += _scores(booster, arrays, "valid", start_iteration=before)
        valid = measure(scores, arrays, "valid")
        if not np.isfinite(list(valid.values())).all():
            return Result(valid, curve=curve)  # which is recorded as diverged
        curve.append({"step": step, **valid})
        best, done = max(curve, key=lambda point: point[selects]), step
        context.report(Update(step, settings["steps"], None, best[selects], curve=list(curve)))

    trees = int(best["step"])
    metrics = {key: x for key, x in best.items() if key != "step"} | {"best_step": trees}
    tested = _scores(booster, arrays, "test", num_iteration=trees)
    model = {
        "trees": booster.model_to_string(trees),
        "item_shape": arrays["features"].shape[1:],
        **{name: arrays[name].tolist() for name in ("feature_mean", "feature_std")},
    }
    return Result(
        metrics | measure(tested, arrays, "test"),
        curve=curve,
        details={
            "cpu_seconds": round(time.process_time() - started, 3),
            "lightgbm": lightgbm.__version__,
        },
        weights=pack(model),
    )


def seconds_per_tree(settings: Settings, arrays: Arrays) -> float:
    booster, started = _booster(settings, arrays), time.perf_counter()
    for _ in range(_TIMED_TREES):
        booster.update()
    return (time.perf_counter() - started) / _TIMED_TREES


def _booster(settings: Settings, arrays: Arrays) -> lightgbm.Booster:
    rows, lengths = arrays["train_rows"], arrays["train_lengths"]
    if lengths.max() > _LONGEST_LIST:
        raise ValueError(f"LightGBM takes lists of up to {_LONGEST_LIST:,}, not {lengths.max():,}")
    # It takes whole labels only, each with its gain.
    grades, labels = np.unique(arrays["grades"][rows], return_inverse=True)
    options = {
        "objective": "lambdarank",
        "metric": "none",
        "label_gain": (2**grades - 1).tolist(),
        "learning_rate": settings["shrinkage"],
        "num_leaves": settings["leaves"],
        "seed": settings["seed"] % 2**31,
        "num_threads": torch.get_num_threads(),
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }
    lists = lightgbm.Dataset(arrays["features"][rows], labels, group=lengths, params=options)
    return lightgbm.Booster(options, lists)


def _scores(booster: lightgbm.Booster, arrays: Arrays, split: str, **trees: Any) -> NDArray[Any]:
    features, threads = arrays["features"], torch.get_num_threads()
    some_rows = blocks(arrays[f"{split}_rows"], features.shape[1])
    parts = (booster.predict(features[rows], num_threads=threads, **trees) for rows in some_rows)
    return np.concatenate(list(map(np.asarray, parts)))
