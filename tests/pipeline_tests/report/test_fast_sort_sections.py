"""The report's sections on the Fast Sort slides. Scores are invented, so they can be checked."""

import csv
import math

import pytest
from invented_store import InventedStore

from sortsweep.experiments.figures import soft_figures
from sortsweep.report.rendering.document import Figure, Table
from sortsweep.report.sections import KIND_REPORTS
from sortsweep.report.sections.figures import soft_operators
from sortsweep.store.manifests import ManifestCell
from sortsweep.store.rows import csv_text


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path)


def cell(store, kind, axes, runs, **fixed):
    """`runs` holds the metrics, and any other fields, of each fold's record."""
    names = [store.add_record(axes | fixed, kind=kind, **fields) for fields in runs]
    return ManifestCell(axes, axes | fixed, list(range(len(runs))), names)


def contribution(store, kind, cells, replicate="fold"):
    store.study(kind, cells, kind=kind, replicate=replicate)
    return KIND_REPORTS[kind](store.results())


def contents(part, kind):
    return {b.name: b for section in part.sections for b in section.contents if isinstance(b, kind)}


def texts(table):
    return [[entry.text for entry in row.entries] for row in table.rows]


@pytest.mark.parametrize("kind", ["robust_regression", "label_ranking", "topk", "speed"])
def test_a_kind_that_has_not_run_says_so_and_claims_nothing(store, kind):
    skipped = ManifestCell(
        {}, {"task": "a", "method": "b", "outliers": 0, "max_n": 4}, [0], [], "far"
    )
    absent = KIND_REPORTS[kind](store.results())
    left_out = contribution(store, kind, [skipped])

    assert f"sweeps/{kind}.yaml" in absent.sections[0].contents[0]
    assert "Not run: far." in left_out.sections[0].contents[0]
    assert [(row["table"], row["status"]) for row in left_out.cells] == [(kind, "not_run")]
    assert {claim.verdict for claim in [*absent.claims, *left_out.claims]} <= {"not run"}


def test_soft_trimming_is_judged_on_corrupted_data_alone_against_each_rival(store):
    scores = {
        "soft_trimming": {0: [0.0, 0.0, 0.0], 0.2: [0.70, 0.71, 0.72]},
        "least_squares": {0: [0.9, 0.9, 0.9], 0.2: [0.50, 0.52, 0.51]},
        "hard_trimming": {0: [0.0, 0.0, 0.0], 0.2: [0.71, 0.70, 0.72]},
        "huber": {0: [0.0, 0.0, 0.0], 0.2: [0.80, 0.81, 0.82]},
    }
    cells = [
        cell(
            store,
            "robust_regression",
            {"task": "housing", "method": method, "outliers": share},
            [{"metrics": {"test_r2": r2}, "details": {"chosen": {"trim": r2}}} for r2 in folds],
        )
        for method, shares in scores.items()
        for share, folds in shares.items()
    ]

    part = contribution(store, "robust_regression", cells)

    assert [claim.verdict for claim in part.claims] == ["holds", "cannot tell", "does not hold"]
    # Independent folds would give ±0.025. For 3 folds the correction is √(1 + 3/2).
    assert part.claims[0].finding.startswith("+0.200 [+0.161, +0.239]")
    tables = contents(part, Table)
    assert texts(tables["robust_regression"])[0] == [
        "Soft trimming",
        "0.000 ± 0.000",
        "0.710 ± 0.010",
    ]
    assert texts(tables["robust_regression_choices"])[0][2] == "trim 0.71"
    assert list(contents(part, Figure)) == ["robust_regression_outliers"]


def test_the_rows_of_one_data_set_stay_together(store):
    run = {"metrics": {"test_r2": 0.5}, "details": {"chosen": {}}}
    cells = [
        cell(store, "robust_regression", {"method": method, "task": task, "outliers": 0}, [run])
        for method in ("ridge", "huber")
        for task in "ab"
    ]

    table = contents(contribution(store, "robust_regression", cells), Table)["robust_regression"]

    assert [row.group for row in table.rows] == ["a", "a", "b", "b"]


def test_label_ranking_counts_a_win_or_a_loss_only_when_the_folds_agree(store):
    gains = {"a": [0.1, 0.11, 0.12], "b": [0.3, -0.1, 0.1], "c": [-0.1] * 3, "d": [0.2] * 3}
    cells = [
        cell(
            store,
            "label_ranking",
            {"task": task, "method": method},
            [{"metrics": {"test_spearman": 0.5 + share * gain}} for gain in folds],
        )
        for task, folds in gains.items()
        for method, share in (("least_squares", 0), ("fast_sort", 1))
    ]

    part = contribution(store, "label_ranking", cells)

    assert texts(contents(part, Table)["label_ranking_counts"])[0][1:] == ["2", "1", "1"]
    assert "2/1/1" in part.claims[0].finding
    assert list(contents(part, Figure)) == ["label_ranking_scatter"]


def test_top_k_pairs_each_loss_with_cross_entropy(store):
    def runs(*scores):
        return [
            {
                "metrics": {
                    "test_top1": s,
                    "test_top5": 99,
                    "valid_top1": s,
                    "step_ms": s,
                    "loss_ms": 1,
                }
            }
            for s in scores
        ]

    cells = [
        cell(store, "topk", {"method": "cross_entropy"}, runs(70, 80), task="cifar10", k=1),
        cell(store, "topk", {"method": "fast_sort"}, runs(68, 78), task="cifar10", k=1),
    ]

    rows = texts(contents(contribution(store, "topk", cells, "seed"), Table)["topk"])

    assert rows[1][1:5] == ["73.0 ± 7.1", "99.0 ± 0.0", "−2.0 [−2.9, −1.1]", "68.00"]


@pytest.mark.parametrize(
    ("cost", "longest", "verdict"),
    [
        (lambda n: 500 + n * math.log(n), 2048, "holds"),
        (lambda n: n * n, 2048, "does not hold"),
        (lambda n: n, 256, "cannot tell"),
    ],
)
def test_speed_has_a_row_for_each_length_and_judges_the_growth(store, cost, longest, verdict):
    curve = [{"step": 2**i, "ms": cost(2**i), "mb": 1} for i in range(2, longest.bit_length())]
    run = {"metrics": {"longest_n": longest}, "curve": curve, "details": {"dropped": "too slow"}}
    caps = {"batch_size": 128, "max_n": 4096, "max_seconds": 1, "max_megabytes": 9}

    part = contribution(
        store, "speed", [cell(store, "speed", {"method": "fast_sort"}, [run], **caps)]
    )

    rows = {int(row["n"]): row for row in csv.DictReader(csv_text([], part.cells).splitlines())}
    assert list(rows) == [2**power for power in range(2, 13)]
    assert (rows[8]["status"], float(rows[8]["ms"])) == ("measured", cost(8))
    assert (rows[4096]["status"], rows[4096]["reason"]) == ("not_run", "dropped: too slow")
    assert part.claims[0].verdict == verdict


def test_the_claims_about_the_limits_hold_and_would_notice_a_fault(store):
    settings = {"figure": "soft_operators", "lists": 200, "seed": 1}
    details = soft_figures.operators(settings).details

    def verdicts():
        cells = [cell(store, "figures", settings, [{"metrics": {}, "details": details}])]
        store.study("figures", cells, kind="figures")
        [record] = store.results().figure_records("soft_operators")
        return [claim.verdict for claim in soft_operators.claims(record)]

    assert verdicts() == ["holds"] * 3
    for distances in details["checks"]["kl"].values():
        distances.reverse()
    details["checks"]["l2"]["inversion"][5] = 0.01
    assert verdicts() == ["does not hold"] * 3


def test_the_objective_rises_from_trimmed_to_plain_least_squares():
    details = soft_figures.trimmed_objective({"seed": 42}).details

    objective, limits = details["objective"], details["limits"]
    assert objective == sorted(objective)
    assert (objective[0], objective[-1]) == pytest.approx(
        (limits["trimmed"], limits["plain"]), 1e-3
    )
    assert limits["plain"] > 10 * limits["trimmed"]
