"""Confidence intervals of differences that are paired by seed or fold."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv, stdtrit

from sortsweep.store.results import CellResult

# A sum of cells with weights: [(1, a), (-1, b)] is a - b.
Contrast = Sequence[tuple[float, CellResult]]

# Accuracies move in steps, so two seeds can give the same difference by chance. No deviation is
# taken to be below the paper's last digit, or that would make an interval of no width.
ACCURACY_RESOLUTION = 0.1


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    def text(self, digits: int = 1) -> str:
        mean, low, high = (signed(x, digits) for x in (self.mean, self.low, self.high))
        return f"{mean} [{low}, {high}]"


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


def differences(contrast: Contrast, metric: str) -> dict[int, float]:
    """The contrast's value for each seed that all its cells have finished."""
    terms = [(weight, result.values(metric)) for weight, result in contrast]
    seeds = set.intersection(*(set(values) for _, values in terms))
    return {seed: sum(w * values[seed] for w, values in terms) for seed in sorted(seeds)}


def t_interval(
    sample: Sequence[float], *, risk: float = 0.05, resolution: float = 0.0, folds: int = 0
) -> Interval | None:
    """Student's two-sided interval of the mean. One value gives none.

    Args:
        folds: The values come from a cross-validation with this many. Folds share training rows,
            so the variance grows by the ratio of test to training rows (Nadeau and Bengio, 2003).
    """
    if len(sample) < 2:
        return None
    mean, deviation = statistics.fmean(sample), max(statistics.stdev(sample), resolution)
    error = deviation * math.sqrt(1 / len(sample) + (1 / (folds - 1) if folds else 0))
    reach = float(stdtrit(len(sample) - 1, 1 - risk / 2)) * error
    return Interval(mean, mean - reach, mean + reach)


def share_interval(percent: float, count: int) -> Interval:
    """Jeffreys' 95% interval of a share that was measured on `count` independent cases."""
    right = count * percent / 100
    low, high = 100 * betaincinv(right + 0.5, count - right + 0.5, [0.025, 0.975])
    return Interval(percent, min(float(low), percent), max(float(high), percent))
