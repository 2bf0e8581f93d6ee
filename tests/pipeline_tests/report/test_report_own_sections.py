"""The report's sections on our own scorers and on attention, from invented scores."""

import pytest
from invented_store import SHORT, InventedStore, skipped
from scipy import stats

from sortsweep.report.evidence.learning import RULE
from sortsweep.report.rendering.document import Opening, Table
from sortsweep.report.rendering.markdown import markdown
from sortsweep.report.rendering.page import page
from sortsweep.report.sections import sorting
from sortsweep.report.sections.overview import provenance
from sortsweep.store.departures import Departure
from sortsweep.store.manifests import ManifestCell

PUZZLE = {"task": "cifar10_fragments", "n": 9}


@pytest.fixture
def store(tmp_path):
    return InventedStore(tmp_path)


def contribution(store):
    return sorting.contribute(store.results())


def table(part, name):
    contents = (block for section in part.sections for block in section.contents)
    [found] = (block for block in contents if isinstance(block, Table) and block.name == name)
    return markdown(found)


def verdict(part, name):
    return next(c.verdict for c in part.claims if c.name == name)


def one_cell(store, settings, metrics, **fields):
    run = store.add_record(settings, metrics, **fields)
    return ManifestCell({}, settings, [42], [run])


def test_one_model_gets_a_row_for_each_length_that_it_was_tested_on(store):
    settings = {"task": "mnist_digits", "n": 15, "scorer": "digit_cells", "also_test_n": "5 32"}
    metrics = {"valid_em": 81, "parameters": 7}
    for suffix, n, score in (("_n5", 5, 97), ("", 15, 80), ("_n32", 32, 60)):
        figures = {"test_em": score, "test_ew": score + 1, "flops": n * 1e6}
        metrics |= {metric + suffix: value for metric, value in figures.items()}
    cell = one_cell(store, settings, metrics, details={"cpu_seconds": 90})
    store.study("ours", [cell], table="beyond")

    part = contribution(store)
    rows = [row for row in part.cells if row["table"] == "beyond"]
    shown = ("n", "acc_em", "flops", "published_best_em", "valid_em", "cpu_minutes", "trained_n")

    assert [[row.get(key) for key in shown] for row in rows] == [
        [5, 97, 5e6, 95.4, None, 1.5, 15],
        [15, 80, 15e6, 82.5, 81, 1.5, 15],
        [32, 60, 32e6, 46.2, None, 1.5, 15],
    ]
    assert table(part, "beyond").count("trained at n = 15") == 3
    assert "Digit cells<sup>a</sup>" in table(part, "beyond")  # what the scorer is told


def test_an_ablation_judges_the_hard_loss_by_the_recipe_of_its_task(store):
    recipe = {"method": "diffsort_cauchy", "rounds": 6}
    changes = [
        (PUZZLE, {}, [90, 80, 85]),
        (PUZZLE | {"n": 4}, {}, [9, 9, 9]),
        (PUZZLE, {"method": "error_free", "hard_weight": 0.1}, [88, 78, 83]),
    ]
    cells = [store.cell(scores, **task | recipe | change) for task, change, scores in changes]
    store.study("parts", cells, table="beyond_ablation")

    assert verdict(contribution(store), "claim_hard_loss_beyond") == "does not hold"


@pytest.mark.parametrize(("within", "expected"), [(9, "holds"), (0.1, "does not hold")])
def test_the_two_kinds_of_attention_stand_beside_the_papers_value(store, within, expected):
    fixed = PUZZLE | {"scorer": "transformer"}
    scores = {"within": [within] * 3, "released": [1] * 3}
    cells = [
        store.cell(x, fixed=fixed, attention=k, extra={"reference": k == "released"})
        for k, x in scores.items()
    ]
    store.study("looks", cells, table="attention")

    part = contribution(store)

    ours, released = (line.split(" | ") for line in table(part, "study_looks").splitlines()[4:])
    assert ours[3].replace("−", "-").startswith(f"{within - 1:+.1f} ")
    assert (ours[4], released[4]) == ("– |", "0.9 (28.3) |")
    assert verdict(part, "claim_attention") == expected


def test_studies_that_a_profile_skips_say_so(store):
    store.study("attention", [skipped("too slow", attention="within")])
    store.study("ours", [skipped("too slow", scorer="jigsaw")], table="beyond")
    store.study("parts", [skipped("too slow", rounds=r) for r in (6, 0)], table="beyond_ablation")

    part = contribution(store)

    for name in ("study_attention", "beyond", "study_parts"):
        assert "Not run: too slow" in table(part, name)
    assert {claim.verdict for claim in part.claims} == {"not run"}


@pytest.mark.parametrize("images", [1_000, 10_000])
def test_a_cell_has_an_interval_if_its_test_repeats_few_images(store, images):
    settings = PUZZLE | {"method": "error_free", "scorer": "cnn", "test_sequences": 10_000}
    data = {"name": "cifar10", "digest": "0", "facts": {"test": images}}
    store.study("table3", [one_cell(store, settings, {"test_em": 57, "test_ew": 70}, data=data)])

    part = contribution(store)
    [row] = (row for row in part.cells if row["seeds"])

    if images == 1_000:
        exact = stats.binomtest(570, 1_000).proportion_ci()
        assert [row["acc_em_low"] / 100, row["acc_em_high"] / 100] == pytest.approx(exact, abs=1e-3)
    assert ("acc_em_low" in row) == ("on 1,000 images" in table(part, "table3")) == (images < 1e4)


def test_cells_of_one_task_are_told_apart_by_their_axes(store):
    cells = [store.cell([50], scorer="jigsaw", lr=lr, **PUZZLE) for lr in (0.1, 0.2)]
    store.study("ours", cells, table="beyond")

    assert all(f"Jigsaw · lr = {lr}" in table(contribution(store), "beyond") for lr in (0.1, 0.2))


def test_a_plugins_own_kinds_of_attention_are_shown_too(store):
    store.study("attention", [store.cell([50], attention=kind) for kind in ("local", "global")])

    assert "global" in table(contribution(store), "study_attention")


def test_the_byline_and_the_compute_table_both_leave_out_time_spent_waiting_for_a_core(store):
    cell = one_cell(store, PUZZLE, {}, seconds=600.0, details={"cpu_seconds": 120})
    store.study("ours", [cell], title="Our study")
    profile = store.results()

    opening = Opening("", [], None, "")
    assert "took 2 min:" in page(profile, opening, [], [], {"cells.csv": "", "runs.csv": ""}, {})
    assert "| Our study | 1 | 2 min |" in markdown(provenance.section(profile, []).contents[1])


def test_table_3_says_which_attention_a_row_has_and_judges_only_the_released(store):
    fixed = {"task": "mnist_fragments", "n": 9, "scorer": "transformer"}
    cells = [store.cell([5.5, 5.7], fixed=fixed, attention=a) for a in ("within", "released")]
    store.study("table3", cells)

    part = contribution(store)
    rows = {row["attention"]: row for row in part.cells if row["seeds"]}
    released, within = table(part, "table3").split("**Transformer, ")[1:]

    assert (rows["released"]["published_em"], rows["released"]["verdict"]) == (5.6, "lower")
    assert (rows["within"]["published_em"], rows["within"]["verdict"]) == (None, "not comparable")
    assert released.startswith("released attention")
    assert "paper 5.6 (43.7)<br>*lower*" in released
    assert within.startswith("attention within the sequence")
    assert "paper 5.6" not in within
    assert "2 seeds" in within.split("\n\n", 1)[1]


def test_a_table_states_its_recipe_once_and_a_cell_only_what_is_its_own(store):
    def cell(n, steps, batch, seeds, *more):
        departures = [
            Departure("steps", steps, 200_000),
            Departure("batch_size", batch, 100),
            *more,
        ]
        return store.cell([50] * seeds, n=n, fixed={"steps": steps}, departures=departures)

    cells = [
        cell(3, 12_000, 20, 3),
        cell(5, 3_000, 20, 1),
        cell(7, 900, 8, 1, Departure("downscale", 2, 1)),
    ]
    store.study("table1", cells)

    text = table(contribution(store), "table1")

    _, rows, notes = text.split("\n\n", 2)
    assert all(notes.count(shared) == 1 for shared in ("900 to 12,000", "8 or 20", "200,000"))
    assert "200,000" not in rows
    assert "<br>12,000 steps, 3 seeds |" in rows
    assert "<br>900 steps, 1 seed |" in rows
    [footnote] = (line for line in notes.splitlines() if "Reduced:" in line)
    assert "downscaled" in footnote
    assert "steps" not in footnote


def test_a_cell_that_has_not_learned_says_so_with_the_rule(store):
    cells = [store.cell([20], n=n, valid=(9, 35), departures=SHORT) for n in (3, 5)]
    store.study("table1", cells)

    part = contribution(store)

    assert [row["learned"] for row in part.cells if row["seeds"]] == [False, True]
    assert table(part, "table1").count("*not learned*") == 1
    assert RULE in table(part, "table1")


def test_runs_of_very_different_lengths_get_panels_of_their_own(store):
    lengths = {"sinkhorn": 3_000, "neuralsort": 4_000, "error_free": 50_000}
    cells = [store.cell([9], method=m, fixed={"steps": s}, curves=True) for m, s in lengths.items()]
    store.study("table1", cells)

    contents = (block for section in contribution(store).sections for block in section.contents)
    [curves] = (block for block in contents if getattr(block, "name", "") == "curves_table1")

    assert len(curves.panels) == 2


def test_a_sorters_accuracy_stands_beside_the_time_of_the_same_variant(store):
    scores = {"neuralsort": [60, 62], "sinkhorn": [70, 72], "fast_sort": [50, 52]}
    variant = {"fast_sort": {"regularizer": "kl"}}
    store.study(
        "table1", [store.cell(x, method=m, fixed=variant.get(m)) for m, x in scores.items()]
    )
    timed = [
        one_cell(store, settings, {}, kind="speed", curve=[{"step": 32, "ms": ms}])
        for settings, ms in (
            ({"method": "fast_sort", "regularizer": "l2"}, 0.2),
            ({"method": "fast_sort", "regularizer": "kl"}, 0.4),
            ({"method": "sinkhorn"}, 30),
        )
    ]
    store.study("speed", timed, kind="speed")

    assert table(contribution(store), "sorters").splitlines()[4:7] == [
        "| NeuralSort | 61.0 ± 1.4<br>30 s a run | not timed | not timed |",
        "| Sinkhorn Sort | 71.0 ± 1.4<br>30 s a run | 30 ms | stopped at n = 32 |",
        "| Fast Sort &amp; Rank | 51.0 ± 1.4<br>30 s a run | 0.4 ms | stopped at n = 32 |",
    ]
