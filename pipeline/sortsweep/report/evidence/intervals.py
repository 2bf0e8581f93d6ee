"""Confidence intervals of a mean, a share and a slope."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import betaincinv, stdtrit

from sortsweep.report.names import is_fragments
from sortsweep.store.results import CellResult


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float

    def text(self, digits: int = 1) -> str:
        mean, low, high = (signed(x, digits) for x in (self.mean, self.low, self.high))
        return f"{mean} [{low}, {high}]"

    def side(self, threshold: float = 0.0) -> int:
        """1 if all of it lies above the threshold, -1 if all lies below, and otherwise 0."""
        return (self.low > threshold) - (self.high < threshold)


def signed(value: float, digits: int = 1) -> str:
    return f"{value:+z.{digits}f}".replace("-", "−")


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


def image_interval(result: CellResult) -> tuple[Interval, int] | None:
    """Jeffreys' 95% interval of acc_em, and the number of test images that it rests on.

    Only a cell whose sequences are one image's tiles, and whose test repeats images, has one.
    """
    record = next(iter(result.finished.values()), None)
    if not (record and record.data and is_fragments(record.settings) and "test_em" in result.means):
        return None
    images, percent = record.data["facts"]["test"], result.means["test_em"]
    if images >= record.settings["test_sequences"]:
        return None
    right = images * percent / 100
    low, high = 100 * betaincinv(right + 0.5, images - right + 0.5, [0.025, 0.975])
    return Interval(percent, min(float(low), percent), max(float(high), percent)), images


def slope_interval(x: Sequence[float], y: Sequence[float]) -> Interval | None:
    """The 95% interval of the slope of a line that is fitted to three or more points."""
    if len(x) < 3:
        return None
    slope, intercept = statistics.linear_regression(x, y)
    misfit = sum((b - slope * a - intercept) ** 2 for a, b in zip(x, y, strict=True))
    error = math.sqrt(misfit / (len(x) - 2) / (len(x) * statistics.pvariance(x)))
    reach = float(stdtrit(len(x) - 2, 0.975)) * error
    return Interval(slope, slope - reach, slope + reach)
