"""One fold of the kind `robust_regression`."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.special import ndtri
from sklearn import config_context
from sklearn.linear_model import HuberRegressor, LinearRegression, Ridge
from sklearn.metrics import r2_score

from sortsweep.estimators import SoftTrimmedRegressor
from sortsweep.estimators.linear import Floats, standardising
from sortsweep.experiments.folds import Rows, split, splits
from sortsweep.experiments.robust_regression.kind import candidates
from sortsweep.settings.values import Settings
from sortsweep.trial import Arrays, Context, Result

_MODELS: dict[str, Callable[..., Any]] = {
    "least_squares": LinearRegression,
    "ridge": lambda penalty: Ridge(alpha=penalty),
    "huber": lambda threshold: HuberRegressor(epsilon=threshold, alpha=0, max_iter=1000),
    "hard_trimming": partial(SoftTrimmedRegressor, strength=0),
    "soft_trimming": SoftTrimmedRegressor,
}


def run(settings: Settings, arrays: Arrays, _context: Context) -> Result:
    features, method = arrays["features"], settings["method"]
    train, test = split(len(features), settings["folds"], settings["fold"])
    # The test targets are hidden from everything but the final score.
    targets = np.full(len(features), np.nan)
    targets[train] = corrupted(
        arrays["targets"][train], settings["outliers"], settings["noise"], settings["fold"]
    )
    # The validation targets hold outliers too, whose squares would drown out all else.
    choices = candidates(method)
    errors = np.zeros(len(choices))
    for inner, held_out in splits(len(train), settings["inner_folds"]):
        valid = train[held_out]
        predictions = _predict(method, choices, features, targets, train[inner], valid)
        errors += np.abs(predictions - targets[valid]).sum(1) / len(train)
    best = choices[errors.argmin()]
    (predictions,) = _predict(method, [best], features, targets, train, test)
    metrics = {"test_r2": r2_score(arrays["targets"][test], predictions), "valid_mae": errors.min()}
    return Result({k: float(f"{v:.8g}") for k, v in metrics.items()}, details={"chosen": best})


def corrupted(targets: Floats, share: float, noise: float, seed: int) -> Floats:
    """Add Gaussian noise of `noise` deviations to a share of the targets.

    A larger share corrupts the rows of a smaller one in the same way, and then more.
    """
    # NumPy promises the raw stream, unlike its distributions, in every later version.
    places, draws = np.random.PCG64([seed, len(targets)]).random_raw((2, len(targets)))
    rows = places.argsort(kind="stable")[: round(share * len(targets))]
    result = targets.copy()
    result[rows] += noise * targets.std() * ndtri(((draws[rows] >> 12) + 0.5) / 2**52)
    return result


def seconds_per_fit(settings: Settings, arrays: Arrays, _device: str) -> float:
    features, method = arrays["features"], settings["method"]
    targets = corrupted(arrays["targets"], 0.25, settings["noise"], 0)
    train, valid = split(len(features), 4, 0)
    choices = candidates(method)[::3]
    _predict(method, choices[:1], features, targets, valid, valid)  # compiles
    start = time.perf_counter()
    _predict(method, choices, features, targets, train, valid)
    return (time.perf_counter() - start) / len(choices)


def _predict(
    method: str,
    choices: list[dict[str, float]],
    features: Floats,
    targets: Floats,
    train: Rows,
    held_out: Rows,
) -> Floats:
    """(choices, held-out rows), from models and scaling that have seen the training rows only."""
    (mean, deviation), (centre, unit) = map(standardising, (features[train], targets[train]))
    seen, unseen = (np.asfortranarray((features[r] - mean) / deviation) for r in (train, held_out))
    standard = (targets[train] - centre) / unit
    with config_context(assume_finite=True, skip_parameter_validation=True):
        models = [_MODELS[method](**choice).fit(seen, standard) for choice in choices]
    predictions: Floats = np.stack([unseen @ model.coef_ + model.intercept_ for model in models])
    return predictions * unit + centre
