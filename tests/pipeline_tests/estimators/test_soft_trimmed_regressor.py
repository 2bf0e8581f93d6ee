"""The scikit-learn estimator, and the objective behind it."""

import numpy as np
import pytest
import torch
from mlxtend.data import boston_housing_data
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.estimator_checks import check_estimator

import sortcore
from sortsweep.estimators import SoftTrimmedRegressor
from sortsweep.estimators.trimming import soft_trimmed_mean

X, Y = boston_housing_data()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_it_passes_the_checks_of_scikit_learn():
    check_estimator(SoftTrimmedRegressor())


@pytest.mark.parametrize("strength", [1e-3, 1.0, 30.0, 1e4])
@pytest.mark.parametrize("kept", [1, 35, 50])
def test_the_objective_is_the_trimmed_mean_of_sortcore(strength, kept):
    losses = torch.tensor(np.random.default_rng(0).exponential(size=50), requires_grad=True)
    expected = sortcore.trimmed_mean(losses, 50 - kept, sorter=sortcore.FastSort(strength))
    expected.backward()

    value, gradient = soft_trimmed_mean(losses.numpy(force=True), kept, strength)

    assert value == pytest.approx(expected.item())
    np.testing.assert_allclose(gradient, losses.grad, atol=1e-12)


def test_a_large_strength_gives_least_squares():
    model, plain = SoftTrimmedRegressor(0.4, strength=1e9).fit(X, Y), LinearRegression().fit(X, Y)

    np.testing.assert_allclose(model.predict(X), plain.predict(X), atol=1e-4)


def test_no_strength_gives_least_squares_on_the_rows_that_fit_best():
    model = SoftTrimmedRegressor(0.25, strength=0, tol=1e-12).fit(X, Y)
    best = np.abs(model.predict(X) - Y).argsort()[: 506 - 126]

    np.testing.assert_array_equal(np.flatnonzero(model.row_weights_ > 0.5), np.sort(best))
    refit = LinearRegression().fit(X[best], Y[best])
    np.testing.assert_allclose(model.predict(X), refit.predict(X), atol=1e-3)


def test_a_soft_fit_is_a_minimum_of_the_stated_objective():
    model = SoftTrimmedRegressor(0.3, strength=300, tol=1e-12).fit(X, Y)
    design = torch.tensor(np.c_[(X - X.mean(0)) / X.std(0), np.ones(len(X))])
    # The minimum may lie on a kink, so steps are tried in place of the gradient.
    steps = 0.01 * torch.cat([torch.zeros(1, 14), torch.eye(14), -torch.eye(14)]).double()
    residuals = torch.tensor((model.predict(X) - Y) / Y.std()) + steps @ design.T

    objectives = sortcore.trimmed_mean(residuals**2 / 2, 152, sorter=sortcore.FastSort(300))

    assert objectives.argmin() == 0
    assert ((model.row_weights_ > 0.01) & (model.row_weights_ < 0.99)).any()


def test_wrong_targets_get_no_weight_and_do_not_move_the_line():
    x = np.linspace(-1, 1, 100)[:, None]
    y = 3 * x[:, 0] + 2
    y[::5] += 40

    model = SoftTrimmedRegressor(0.25, strength=0.01).fit(x, y)

    assert (model.coef_[0], model.intercept_) == pytest.approx((3, 2), abs=1e-4)
    assert not model.row_weights_[::5].any()


def test_units_and_redundant_features_change_no_prediction():
    other = np.c_[X * np.logspace(-6, 6, 13) + 1, X[:, :2].sum(1), np.full(len(X), 0.1)]
    model = SoftTrimmedRegressor(0.2, strength=100, tol=1e-12)

    expected = model.fit(X, Y).predict(X)

    np.testing.assert_allclose(model.fit(other, 1e6 * Y).predict(other) / 1e6, expected, atol=0.01)


def test_a_fit_that_is_cut_short_warns():
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        SoftTrimmedRegressor(0.4, max_iter=1).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("trim", 1), ("trim", -0.1), ("trim", "half"), ("strength", np.nan), ("max_iter", 0)],
)
def test_a_bad_argument_is_named(name, value):
    with pytest.raises((TypeError, ValueError), match=name):
        SoftTrimmedRegressor(**{name: value}).fit(X, Y)
