"""Coordinates in which a linear model is quick to fit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_LEAST_VARIANCE = 1e-12  # relative to the largest; below it, an axis holds only rounding error


def standardising(values: Floats) -> tuple[Floats, Floats]:
    """The mean and the deviation along the rows. What is constant gets a deviation of 1."""
    return values.mean(0), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1.0)


@dataclass(frozen=True)
class PrincipalAxes:
    """The standardised features of a training set, turned so that they are uncorrelated.

    Attributes:
        basis: (features, axes). Constant and redundant features add no axis.
        variances: Of the training set along each axis.
    """

    mean: Floats
    basis: Floats
    variances: Floats

    @classmethod
    def of(cls, features: Floats) -> "PrincipalAxes":
        mean, deviation = standardising(features)
        standard = (features - mean) / deviation
        variances, turn = np.linalg.eigh(standard.T @ standard / len(standard))
        kept = variances > _LEAST_VARIANCE * max(variances[-1], 1)
        return cls(mean, turn[:, kept] / deviation[:, None], variances[kept])

    def design(self, features: Floats) -> Floats:
        """The coordinates of each row, and then a 1 for the intercept."""
        design = np.ones((len(features), len(self.variances) + 1), order="F")
        design[:, :-1] = (features - self.mean) @ self.basis
        return design
