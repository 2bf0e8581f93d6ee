"""The trials of the four experiments from the Fast Sort slides, on real data."""

import pkgutil
import time

import numpy as np
import pytest
import torch
from data_support import digits
from mlxtend.data import boston_housing_data, iris_data
from scipy.stats import spearmanr
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sortsweep import data
from sortsweep.errors import UserError
from sortsweep.experiments.catalog import KINDS
from sortsweep.experiments.folds import split, splits
from sortsweep.experiments.label_ranking import trial as label_ranking
from sortsweep.experiments.measuring import peak_bytes
from sortsweep.experiments.robust_regression.trial import corrupted
from sortsweep.experiments.topk.trial import topk_accuracy
from sortsweep.trial import Context, OutOfTime

X, Y = boston_housing_data()
HOUSING = {"features": X, "targets": Y}
# From a flower's sepals, rank its four standardised measurements.
_FLOWERS = StandardScaler().fit_transform(iris_data()[0])
IRIS = {"features": _FLOWERS[:, :2] * 7 + 3, "ranks": _FLOWERS.argsort().argsort() + 1.0}

SMALL = {
    "robust_regression": {"task": "housing", "folds": 4, "fold": 1, "inner_folds": 2},
    "label_ranking": {"task": "iris", "folds": 3, "fold": 1, "inner_folds": 2},
    "topk": {"task": "mnist", "width": 0.0625, "steps": 60, "batch_size": 32, "lr": 0.01}
    | {"evaluations": 2, "seed": 1},
    "speed": {"max_n": 64, "max_seconds": 0.1, "seed": 1},
}


def run(kind, arrays, context=None, **given):
    settings = KINDS[kind].resolve(SMALL[kind] | given, {})
    return pkgutil.resolve_name(KINDS[kind].trial)(settings, arrays, context or Context())


def test_every_row_is_held_out_once_and_never_trained_on_then():
    folds = splits(23, 5)

    assert sorted(np.concatenate([held_out for _, held_out in folds])) == list(range(23))
    assert all(sorted([*train, *held_out]) == list(range(23)) for train, held_out in folds)
    assert {len(held_out) for _, held_out in folds} == {4, 5}


def test_corruption_has_the_stated_share_and_size_and_builds_on_a_smaller_one():
    targets = np.tile(Y, 20)

    few, many = (corrupted(targets, share, 5, seed=3) - targets for share in (0.1, 0.4))

    assert (np.count_nonzero(few), np.count_nonzero(many)) == (1012, 4048)
    assert many[many != 0].std() == pytest.approx(5 * Y.std(), rel=0.05)
    np.testing.assert_array_equal(many[few != 0], few[few != 0])


def test_least_squares_is_fitted_to_corrupted_targets_and_scored_on_clean_ones():
    train, test = split(506, 4, 1)
    model = LinearRegression().fit(X[train], corrupted(Y[train], 0.3, 5, 1))

    result = run("robust_regression", HOUSING, method="least_squares", outliers=0.3)

    assert result.metrics["test_r2"] == pytest.approx(model.score(X[test], Y[test]))


@pytest.mark.parametrize("method", ["huber", "hard_trimming", "soft_trimming"])
def test_a_robust_method_withstands_outliers_that_ruin_least_squares(method):
    robust, plain = (
        run("robust_regression", HOUSING, method=name, outliers=0.3, noise=20).metrics["test_r2"]
        for name in (method, "least_squares")
    )

    assert plain < 0 < 0.5 < robust


@pytest.mark.parametrize(
    ("kind", "arrays", "given", "valid"),
    [
        ("robust_regression", HOUSING, {"method": "ridge", "outliers": 0.2}, "valid_mae"),
        ("label_ranking", IRIS, {}, "valid_spearman"),
    ],
)
def test_the_test_rows_have_no_say_in_scaling_corruption_or_choice(kind, arrays, given, valid):
    _, test = split(len(arrays["features"]), SMALL[kind]["folds"], 1)
    changed = {name: array.copy() for name, array in arrays.items()}
    for array in changed.values():
        array[test] = array[test[::-1]] * 100

    usual, other = run(kind, arrays, **given), run(kind, changed, **given)

    assert (usual.metrics[valid], usual.details) == (other.metrics[valid], other.details)
    assert usual.metrics != other.metrics


def test_label_ranking_without_a_soft_rank_is_ridge_regression_scored_by_spearman():
    train, test = split(150, 3, 1)
    result = run("label_ranking", IRIS, method="least_squares")
    ridge = Ridge(result.details["chosen"]["penalty"] * len(train))
    model = make_pipeline(StandardScaler(), ridge).fit(*(array[train] for array in IRIS.values()))

    rows = zip(model.predict(IRIS["features"][test]), IRIS["ranks"][test], strict=True)

    expected = np.mean([spearmanr(scores, ranks).statistic for scores, ranks in rows])
    assert result.metrics["test_spearman"] == pytest.approx(expected)


@pytest.mark.parametrize("regularizer", ["l2", "kl"])
def test_label_ranking_reaches_a_minimum_of_its_objective(regularizer):
    sorter = label_ranking._sorter(
        {"method": "fast_sort", "strength": 1, "regularizer": regularizer}
    )
    rows = np.arange(150)
    (scores,) = label_ranking._predict(sorter, [0.1], IRIS, rows, rows)
    design = np.c_[StandardScaler().fit_transform(IRIS["features"]), np.ones(150)]
    weights = torch.tensor(np.linalg.lstsq(design, scores)[0], requires_grad=True)

    errors = sorter.rank(torch.tensor(design) @ weights) - torch.tensor(IRIS["ranks"])
    (errors.square().sum(1).mean() / 2 + 0.1 * weights[:-1].square().sum() / 2).backward()

    assert weights.grad.abs().max() < 0.01 < 0.3 < weights.abs().max()


def test_a_tie_with_the_true_class_is_no_hit():
    scores = torch.tensor([[3.0, 1, 2], [1, 1, 0], [0, 1, 2], [5, 5, 5]])
    classes = torch.tensor([0, 0, 1, 2])

    assert [topk_accuracy(scores, classes, k) for k in (1, 2, 3)] == [25, 75, 100]


@pytest.mark.parametrize(
    "method", ["cross_entropy", "fast_sort", "sinkhorn", "neuralsort", "error_free"]
)
def test_every_loss_learns_to_tell_digits_apart(method):
    metrics = run("topk", digits(), method=method).metrics

    assert 30 < metrics["test_top1"] < metrics["test_top5"]
    assert metrics["valid_topk"] == metrics["valid_top1"]
    assert metrics["step_ms"] > 0


def test_a_top_k_run_that_is_interrupted_ends_as_one_that_is_not():
    saved = []
    with pytest.raises(OutOfTime):
        run("topk", digits(), Context(save=saved.append, deadline=time.time() - 1))
    run("topk", digits(), Context(load=lambda: saved[-1], save=saved.append, stop_at=40))

    resumed, whole = run("topk", digits(), Context(load=lambda: saved[-1])), run("topk", digits())

    assert resumed.curve == whole.curve
    assert resumed.metrics["test_top1"] == whole.metrics["test_top1"]
    assert resumed.earlier_seconds > 0


def test_speed_climbs_through_the_powers_of_two_until_a_cap_drops_the_sorter():
    whole = run("speed", {}, max_n=100, max_seconds=2)
    heavy = run("speed", {}, method="neuralsort", max_megabytes=0.5, max_n=1024, max_seconds=2)
    slow = run("speed", {}, max_seconds=1e-9)

    assert [point["step"] for point in whole.curve] == [4, 8, 16, 32, 64]
    assert whole.details == {"dropped": None}
    assert heavy.metrics["longest_mb"] <= 0.5
    assert f"MB at n = {2 * heavy.metrics['longest_n']} is over" in heavy.details["dropped"]
    assert slow.metrics == {"longest_n": 0}
    assert "n = 4" in slow.details["dropped"]


def test_peak_memory_counts_what_is_held_at_once_by_torch_and_numpy():
    def call():
        for _ in range(3):
            torch.empty(2_000_000, dtype=torch.uint8)
        np.empty(1_000_000, np.uint8)

    assert peak_bytes(call, "cpu") == pytest.approx(3e6, rel=0.02)


@pytest.mark.parametrize("name", SMALL)
def test_plan_can_time_a_kind_before_its_data_is_downloaded(name):
    kind = KINDS[name]
    settings = kind.resolve(SMALL[name], {})
    arrays = data.blank(need) if (need := kind.data(settings)) else {}

    assert pkgutil.resolve_name(kind.probe)(settings, arrays, "cpu") * kind.work(settings) > 0


def test_a_method_keeps_only_its_own_settings_and_a_plugin_brings_some(project):
    project.write(
        "own.py",
        """
        import sortcore
        class Own(sortcore.NeuralSort):
            def __init__(self, heat=2.0):
                super().__init__(heat)
        """,
    )

    study = project.load(
        """
        kind: topk
        trial: {task: mnist, strength: 0.5, heat: 3}
        grid: {method: [Cross-Entropy, fast_sort, diffsort_cauchy, "own:Own"]}
        """
    )

    keys = ("strength", "sigmoid", "heat")
    assert [{k: c.settings[k] for k in keys if k in c.settings} for c in study.cells] == [
        *({}, {"strength": 0.5}, {"sigmoid": "cauchy"}, {"heat": 3})
    ]
    assert run("speed", {}, method="own:Own", max_n=4).metrics["longest_n"] == 4


def test_a_table_too_short_for_its_folds_is_refused_before_any_run(project):
    project.write("few.csv", "x,y\n" + "".join(f"{i},{i * i}\n" for i in range(12)))
    params = project.root / "params.yaml"
    params.write_text(
        params.read_text().replace("\ndata:\n", "\ndata:\n  few: {source: few.csv}\n")
    )
    study = project.study("kind: robust_regression\ntrial: {task: few}\nfolds: 10")

    with pytest.raises(UserError, match=r"20 rows.*few.*12"):
        project.plan(study)
