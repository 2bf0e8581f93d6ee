"""The kind `robust_regression`: linear models on a table with corrupted training targets."""

from itertools import product

from sortsweep.data.catalog import names_of
from sortsweep.experiments.cross_validation import FOLD_SETTINGS, CrossValidated
from sortsweep.settings import Setting, values
from sortsweep.settings.values import Settings

_TRIMS = (0.1, 0.2, 0.3, 0.4, 0.5)
_POWERS_OF_TEN = tuple(10.0**power for power in range(-3, 5))

# What the inner folds choose from, for each method.
GRIDS: dict[str, dict[str, tuple[float, ...]]] = {
    "least_squares": {},
    "ridge": {"penalty": _POWERS_OF_TEN},
    "huber": {"threshold": (1.1, 1.35, 1.5, 1.75, 2.0)},
    "hard_trimming": {"trim": _TRIMS},
    "soft_trimming": {"trim": _TRIMS, "strength": _POWERS_OF_TEN},
}


def candidates(method: str) -> list[dict[str, float]]:
    grid = GRIDS[method]
    return [dict(zip(grid, point, strict=True)) for point in product(*grid.values())]


class RobustRegression(CrossValidated):
    name = "robust_regression"
    trial = "sortsweep.experiments.robust_regression.trial:run"
    probe = "sortsweep.experiments.robust_regression.trial:seconds_per_fit"
    form = "regression"
    tasks = names_of(form)
    full_folds = 10
    settings = own_settings = FOLD_SETTINGS | {
        "method": Setting(values.choice("a regression method", GRIDS), "soft_trimming"),
        "outliers": Setting(values.number(at_least=0, at_most=1), 0.0),
        "noise": Setting(values.number(above=0, at_most=1e6), 5.0),
    }

    def headline(self, settings: Settings) -> tuple[str, ...]:
        return ("test_r2",)

    def work(self, settings: Settings) -> float:
        """In fits."""
        return float(len(candidates(settings["method"])) * settings["inner_folds"] + 1)

    def cost_group(self, settings: Settings) -> tuple[object, ...]:
        return settings["task"], settings["method"]
