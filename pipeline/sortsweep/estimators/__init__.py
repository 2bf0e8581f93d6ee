"""Soft least trimmed squares as a scikit-learn estimator."""

import warnings
from numbers import Integral, Real
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from sortsweep.estimators.linear import Floats, PrincipalAxes, standardising
from sortsweep.estimators.trimming import soft_trimmed_mean

__all__ = ["SoftTrimmedRegressor"]


class SoftTrimmedRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A linear model that ignores its largest errors (Blondel et al., 2020).

    It minimises ``sortcore.trimmed_mean`` of half the squared residuals, which are measured in
    deviations of the training targets, so no argument depends on the data's units. The objective
    is not convex: L-BFGS descends from the least-squares fit to a local minimum. That withstands
    wrong targets, but not rows whose features lie far out.

    Args:
        trim: The share of the rows to leave out, from 0 up to but not including 1.
        strength: The soft sort's epsilon. 0 gives least trimmed squares, and a large one plain
            least squares. The more rows there are, the larger it has to be for the same effect.
        max_iter: A bound on the iterations.
        tol: Stop when an iteration improves the objective by less than this share of it.

    Attributes:
        coef_, intercept_: The model, in the data's own units.
        row_weights_: How much each training row counts in the end, from 0 (trimmed) to 1.
        n_iter_: The iterations taken.
    """

    def __init__(
        self, trim: float = 0.1, *, strength: float = 1.0, max_iter: int = 300, tol: float = 1e-7
    ) -> None:
        self.trim = trim
        self.strength = strength
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_arguments()
        features, targets = validate_data(self, X, y, dtype=np.float64, y_numeric=True, order="F")
        targets = targets.astype(np.float64)
        centre, unit = standardising(targets)
        targets = (targets - centre) / unit
        # On whitened features the Hessian is near the identity, which L-BFGS starts from.
        axes = PrincipalAxes.of(features)
        deviations = np.sqrt(np.append(axes.variances, 1))
        design = axes.design(features) / deviations
        kept = max(len(targets) - round(self.trim * len(targets)), 1)

        weights, shares = self._descend(design, targets, kept)
        weights = weights * unit / deviations
        self.coef_ = axes.basis @ weights[:-1]
        self.intercept_ = float(centre + weights[-1] - axes.mean @ self.coef_)
        self.row_weights_ = shares * kept
        return self

    def predict(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        predictions: Floats = validate_data(self, X, reset=False) @ self.coef_ + self.intercept_
        return predictions

    def _descend(self, design: Floats, targets: Floats, kept: int) -> tuple[Floats, Floats]:
        """The weights, and the objective's gradient in each row's loss there."""
        start, strength = design.T @ targets / len(targets), float(self.strength)

        def evaluate(weights: Floats) -> tuple[float, Floats, Floats]:
            residuals = design @ weights - targets
            value, shares = soft_trimmed_mean(residuals**2 / 2, kept, strength)
            return value, (shares * residuals) @ design, shares

        # SciPy's tolerance is relative only for an objective above 1, so this one is scaled up.
        scale = 1e6 / max(evaluate(start)[0], 1e-12)

        def objective(weights: Floats) -> tuple[float, Floats]:
            value, gradient, _ = evaluate(weights)
            return value * scale, gradient * scale

        options = {"maxiter": self.max_iter, "ftol": self.tol}
        found = minimize(objective, start, jac=True, method="L-BFGS-B", options=options)
        if found.nit >= self.max_iter:
            message = f"The fit had not settled after max_iter={self.max_iter} iterations."
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        self.n_iter_ = max(found.nit, 1)
        return found.x, evaluate(found.x)[2]

    def _check_arguments(self) -> None:
        check_scalar(self.max_iter, "max_iter", Integral, min_val=1)
        for name, limit in (("trim", 1), ("strength", np.inf), ("tol", np.inf)):
            value = check_scalar(getattr(self, name), name, Real)
            if not 0 <= value < limit:
                raise ValueError(f"{name} must be at least 0 and below {limit}, but is {value}.")
