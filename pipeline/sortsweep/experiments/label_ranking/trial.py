"""One fold of the kind `label_ranking`."""

import time
from collections.abc import Sequence

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.stats import rankdata

import sortcore
from sortsweep.estimators.linear import Floats, PrincipalAxes
from sortsweep.experiments.folds import Rows, split, splits
from sortsweep.experiments.label_ranking.kind import PENALTIES
from sortsweep.parts.methods import method_of
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays, Context, Result

_LBFGS = {"maxiter": 200, "ftol": 1e-6}
_PROBE_ROWS = 2_000


def run(settings: Settings, arrays: Arrays, _context: Context) -> Result:
    sorter = _sorter(settings)
    train, test = split(len(arrays["ranks"]), settings["folds"], settings["fold"])
    valid = np.mean(
        [
            [mean_spearman(scores, arrays["ranks"][train[held_out]]) for scores in path]
            for inner, held_out in splits(len(train), settings["inner_folds"])
            for path in [_predict(sorter, PENALTIES, arrays, train[inner], train[held_out])]
        ],
        axis=0,
    )
    best = int(valid.argmax())
    scores = _predict(sorter, PENALTIES[: best + 1], arrays, train, test)[-1]
    metrics = {
        "test_spearman": round(mean_spearman(scores, arrays["ranks"][test]), 8),
        "valid_spearman": round(float(valid[best]), 8),
    }
    return Result(metrics, details={"chosen": {"penalty": PENALTIES[best]}})


def mean_spearman(scores: Floats, ranks: Floats) -> float:
    """Of the scores' exact ranks, as a mean over the rows. A constant row counts as 0."""
    middle = (ranks.shape[1] + 1) / 2
    predicted, true = rankdata(scores, axis=1) - middle, ranks - middle
    spreads = np.sqrt((predicted**2).sum(1) * (true**2).sum(1))
    return float(((predicted * true).sum(1) / np.where(spreads == 0, 1, spreads)).mean())


def seconds_per_path(settings: Settings, arrays: Arrays, _device: str) -> float:
    """A large table is timed on some of its rows, and scaled."""
    sorter, (train, valid) = _sorter(settings), split(len(arrays["ranks"]), 3, 0)
    _predict(sorter, PENALTIES[:1], arrays, valid[:10], valid[:10])  # compiles
    start = time.perf_counter()
    _predict(sorter, PENALTIES, arrays, train[:_PROBE_ROWS], valid[:10])
    return (time.perf_counter() - start) * max(len(train) / _PROBE_ROWS, 1)


def _sorter(settings: Settings) -> sortcore.Sorter | None:
    return None if settings["method"] == "least_squares" else method_of(settings).sorter()


def _predict(
    sorter: sortcore.Sorter | None,
    penalties: Sequence[float],
    arrays: Arrays,
    train: Rows,
    held_out: Rows,
) -> list[Floats]:
    """For each penalty in turn, the held-out rows' scores from a fit to the training rows."""
    features, ranks = arrays["features"][train], arrays["ranks"][train]
    axes = PrincipalAxes.of(features)
    design, unseen = axes.design(features), axes.design(arrays["features"][held_out])
    weights = np.zeros((design.shape[1], ranks.shape[1]))
    path = []
    for penalty in penalties:
        decay = np.append(np.full_like(axes.variances, penalty), 0)[:, None]
        curvature = np.append(axes.variances, 1)[:, None] + decay
        if sorter is None:
            weights = design.T @ ranks / len(ranks) / curvature
        else:
            weights = _descend(sorter, design, ranks, weights, decay, curvature)
        path.append(unseen @ weights)
    return path


def _descend(
    sorter: sortcore.Sorter,
    design: Floats,
    ranks: Floats,
    start: Floats,
    decay: Floats,
    curvature: Floats,
) -> Floats:
    """Minimise the rows' mean of ½‖ranks − rank(design W)‖², plus ½ Σ decay W².

    L-BFGS works on W √curvature, in which the problem without a soft rank would take one step.
    """
    inputs, wanted = (np.ascontiguousarray(array, np.float32) for array in (design, ranks))
    scale = curvature**-0.5

    def objective(flat: Floats) -> tuple[float, Floats]:
        weights = flat.reshape(start.shape) * scale
        scores = torch.from_numpy(inputs @ weights.astype(np.float32)).requires_grad_()
        soft = sorter.rank(scores)
        errors = soft.numpy(force=True) - wanted
        (slopes,) = torch.autograd.grad(soft, scores, torch.from_numpy(errors))
        value = np.square(errors).sum(dtype=np.float64) / len(errors) + (decay * weights**2).sum()
        gradient = inputs.T @ slopes.numpy() / len(errors) + decay * weights
        return value / 2, (gradient * scale).ravel()

    flat = (start / scale).ravel()
    found: Floats = minimize(objective, flat, jac=True, method="L-BFGS-B", options=_LBFGS).x
    return found.reshape(start.shape) * scale
